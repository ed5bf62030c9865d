#!/bin/sh
# Installs waybill-node and applies one release. systemd runs it until it has succeeded once.
set -eu
machine=$(uname -m)
case $machine in
{{- range .Agents }}
{{ .Machine }}) url={{ quote .URL }} checksum={{ quote .Checksum }} ;;
{{- end }}
*)
	echo "the release carries no waybill-node for $machine" >&2
	exit 1
esac
bundle={{ quote .Bundle }}

folder=/usr/local/bin
[ -w "$folder" ] || folder=/opt/bin
agent=$folder/waybill-node

matches() { [ -f "$1" ] && [ "$(sha256sum <"$1")" = "$checksum  -" ]; }

# download takes a file of certificate authorities, or nothing for the system's. A machine with cloud-init has Python.
download() {
	if command -v curl >/dev/null; then
		curl --fail --silent --show-error --location --globoff --speed-limit 1 --speed-time 60 --output "$agent.new" \
			${1:+--cacert "$1"} "$url"
	else
		python3 -c 'import shutil, ssl, sys, urllib.request
context = ssl.create_default_context(cafile=sys.argv[2] or None)
shutil.copyfileobj(urllib.request.urlopen(sys.argv[1], timeout=60, context=context), sys.stdout.buffer)' "$url" "${1:-}" >"$agent.new"
	fi
}

# A release that someone has applied since the first try ends the first boot. Those that came with the machine's image do not.
seen=/etc/waybill/first-boot.seen
others() {
	for state in /var/lib/waybill/releases/*/state.json; do
		if [ -f "$state" ] && ! grep -q '"journal":' "$state"; then
			grep -o '"source": "[^"]*"' "$state" | grep -vF "${bundle##*@}" || :
		fi
	done
}
if [ ! -f "$seen" ]; then
	{ echo '# The releases that this machine began with.'; others; } >"$seen.new"
	sync
	mv "$seen.new" "$seen"
fi
if others | grep -qvxFf "$seen"; then
	echo "another release has been applied meanwhile, and stays" >&2
	touch /etc/waybill/first-boot.done
	exit 0
fi

if ! matches "$agent"; then
	mkdir -p "$folder"
	download{{ if .CA }} /etc/waybill/registry.crt || download{{ end }}
	if ! matches "$agent.new"; then
		rm -f "$agent.new"
		echo "the downloaded waybill-node does not have the checksum $checksum" >&2
		exit 1
	fi
	chmod 0755 "$agent.new"
	mv "$agent.new" "$agent"
fi
{{- if not (index .Facts "node_name") }}

if ! grep -q '^  node_name:' /etc/waybill/node.yaml; then
	name=$(uname -n | tr '[:upper:]' '[:lower:]')
	case $name in localhost | localhost.*)
		echo "the machine has no host name yet, and the node needs one" >&2
		exit 1
	esac
	printf '{{ if not .Facts }}facts:\n{{ end }}  node_name: "%s"\n' "$name" >>/etc/waybill/node.yaml
fi
{{- end }}

{{ if .Token -}}
TOKEN=$(cat /etc/waybill/join-token) "$agent" join "$bundle" --token env://TOKEN
{{- else -}}
"$agent" apply "$bundle"
{{- end }} --adopt{{ if .Alongside }} --alongside{{ end }}
# If the release has installed the same agent, later releases upgrade that copy.
if [ "$agent" != /opt/bin/waybill-node ] && matches /opt/bin/waybill-node; then
	ln -sfn /opt/bin/waybill-node "$agent"
fi
touch /etc/waybill/first-boot.done
sync
{{- if .Token }}
rm /etc/waybill/join-token
{{- end }}
