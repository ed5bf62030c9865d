#!/usr/bin/env bash
# Installs what the lab needs and builds its blank machine under $1/lab, unless
# this version of the script has built it already. Needs root on Debian or Ubuntu.
set -euo pipefail

lab=$(realpath "${1:?usage: test/lab/machine.sh DIR}")/lab
suite=bookworm
# User-mode Linux is fast enough from 6.16 on, where it can catch system calls with seccomp.
kernel_suite=trixie-backports

missing=()
for package in debootstrap debian-archive-keyring e2fsprogs iproute2 openssh-client gcc libc6-dev flex bison bc xz-utils; do
	dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done
if [ ${#missing[@]} -gt 0 ]; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

config=$(realpath "$(dirname "$0")")/kernel.config
stamp=$(cat "$0" "$config" | sha256sum)
[ "$(cat "$lab/stamp" 2>/dev/null)" = "$stamp" ] && exit
rm -rf "$lab"
mkdir -p "$lab/downloads"
tree=$lab/tree

# A Debian host's own mirror is used; elsewhere debootstrap picks its default.
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1)
packages=systemd,systemd-sysv,udev,dbus,kmod,iproute2,iptables,conntrack,ca-certificates
packages+=,containerd,runc,containernetworking-plugins,podman,curl,openssh-server
# The mounts that debootstrap makes end with its namespace.
unshare --mount debootstrap --variant=minbase --include="$packages" "$suite" "$tree" ${mirror:+"$mirror"}

# Debian's own build of User-mode Linux has no iptables for IPv4.
read -r _ mirror _ <"$tree/etc/apt/sources.list"
echo "deb $mirror $kernel_suite main" >"$lab/downloads/sources.list"
apt=(-qq -o "Dir=$tree" -o "Dir::State::status=$tree/var/lib/dpkg/status" -o APT::Sandbox::User=root
	-o "Dir::Etc::SourceList=$lab/downloads/sources.list" -o Dir::Etc::Trusted=/usr/share/keyrings/debian-archive-keyring.gpg)
apt-get "${apt[@]}" update
source=$(apt-cache "${apt[@]}" depends linux-source | awk '/Depends: linux-source/ {print $2}')
(
	cd "$lab/downloads"
	apt-get "${apt[@]}" download "$source"
	dpkg-deb --fsys-tarfile ./*.deb | tar -xO "./usr/src/$source.tar.xz" | tar -xJ --strip-components=1
	export ARCH=um
	make --silent alldefconfig KCONFIG_ALLCONFIG="$config"
	make --silent --jobs="$(nproc)" linux modules
	make --silent modules_install INSTALL_MOD_PATH="$tree/usr" DEPMOD=true
	chroot "$tree" depmod "$(make --silent kernelrelease)"
	mv vmlinux "$lab/kernel"
)

rm -rf "$lab/downloads" "$tree"/var/cache/apt/* "$tree"/var/lib/apt/lists/* "$tree"/usr/share/{doc,man,locale}
rm -f "$tree"/etc/{resolv.conf,hostname}
echo "$stamp" >"$lab/stamp"
