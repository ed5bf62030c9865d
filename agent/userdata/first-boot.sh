#!/bin/sh
# Installs waybill-node and applies one release. systemd runs it until it has succeeded once.
set -eu
url={{ quote .AgentURL }}
checksum={{ quote .AgentSHA256 }}
bundle={{ quote .Bundle }}

folder=/usr/local/bin
[ -w "$folder" ] || folder=/opt/bin
agent=$folder/waybill-node

matches() { [ -f "$1" ] && [ "$(sha256sum <"$1")" = "$checksum  -" ]; }
download() { curl --fail --silent --show-error --location --globoff --speed-limit 1 --speed-time 60 --output "$agent.new" "$@" "$url"; }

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
	download{{ if .CA }} --cacert /etc/waybill/registry.crt || download{{ end }}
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

"$agent" apply "$bundle" --adopt{{ if .Alongside }} --alongside{{ end }}
touch /etc/waybill/first-boot.done
sync
