#!/usr/bin/env bash
# Builds what the scenarios of carried programs need under $1: two versions of containerd, flannel and
# an older etcd from their makers' Go modules, Waybill's first version, and a copy of machine.sh's
# machine with no container runtime, curl or iptables.
set -euo pipefail

tools=$(realpath "${1:?usage: test/lab/programs.sh DIR}")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# build FILE PACKAGE@VERSION works where go install refuses a module that replaces others.
build() {
	[ -x "$tools/$1" ] && return
	local dir
	dir=$(mktemp -d -p "$scratch")
	go -C "$dir" mod init lab
	go -C "$dir" get "$2"
	CGO_ENABLED=1 go -C "$dir" build -mod=mod -ldflags='-s -w' -o "$tools/$1" "${2%@*}"
}

build flannel/bin/flanneld github.com/flannel-io/flannel@v0.27.4
for program in server:etcd etcdctl:etcdctl etcdutl:etcdutl; do
	build "etcd-v3.5.33/bin/${program#*:}" "go.etcd.io/etcd/${program%:*}/v3@v3.5.33"
done

module=github.com/containerd/containerd/v2
for version in v2.3.4 v2.3.5; do
	bin=$tools/containerd-$version/bin
	[ -x "$bin/containerd" ] && [ -x "$bin/containerd-shim-runc-v2" ] && [ -x "$bin/ctr" ] && continue
	CGO_ENABLED=0 GOBIN=$bin go install -tags no_btrfs,no_devmapper,no_zfs -ldflags="-s -w -X $module/version.Version=$version" \
		"$module/cmd/containerd@$version" "$module/cmd/containerd-shim-runc-v2@$version" "$module/cmd/ctr@$version"
done

if [ ! -x "$tools/first-version/bin/waybill-node" ]; then
	source=$(mktemp -d -p "$scratch")
	git archive 447f608 | tar -x -C "$source"
	CGO_ENABLED=0 go -C "$source" build -ldflags='-s -w' -o "$tools/first-version/bin/" ./cmd/...
fi

bare=$tools/lab/bare
[ -d "$bare" ] && exit
rm -rf "$bare.new"
cp --archive "$tools/lab/tree" "$bare.new"
chroot "$bare.new" dpkg --purge --force-depends containerd runc containernetworking-plugins podman curl iptables conntrack >/dev/null
mv "$bare.new" "$bare"
