#!/usr/bin/env bash
# Installs what the lab needs and builds its blank machine under $1/lab, unless
# this version of the script has built it already. Needs root on Debian or Ubuntu.
set -euo pipefail

lab=${1:?usage: test/lab/machine.sh DIR}/lab
suite=bookworm

missing=()
for package in debootstrap debian-archive-keyring qemu-system-x86 e2fsprogs iproute2; do
	dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done
if [ ${#missing[@]} -gt 0 ]; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

stamp=$(sha256sum <"$0")
[ "$(cat "$lab/stamp" 2>/dev/null)" = "$stamp" ] && exit
rm -rf "$lab"
mkdir -p "$lab/downloads"
tree=$lab/tree

# A Debian host's own mirror is used; elsewhere debootstrap picks its default.
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | head -n 1)
packages=systemd,systemd-sysv,udev,dbus,kmod,iproute2,iptables,conntrack,ca-certificates
packages+=,containerd,runc,containernetworking-plugins,podman,curl
# The mounts that debootstrap makes end with its namespace.
unshare --mount debootstrap --variant=minbase --include="$packages" "$suite" "$tree" ${mirror:+"$mirror"}

# Only the kernel and its modules are unpacked: it has NVMe and ext4 built in, so it needs no initrd.
apt=(-qq -o "Dir=$tree" -o "Dir::State::status=$tree/var/lib/dpkg/status" -o APT::Sandbox::User=root
	-o Dir::Etc::Trusted=/usr/share/keyrings/debian-archive-keyring.gpg)
apt-get "${apt[@]}" update
kernel=$(apt-cache "${apt[@]}" depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ {print $2}')
(cd "$lab/downloads" && apt-get "${apt[@]}" download "$kernel")
dpkg-deb --fsys-tarfile "$lab"/downloads/*.deb | tar -x --keep-directory-symlink -C "$tree" ./boot ./lib/modules
mv "$tree"/boot/vmlinuz-* "$lab/kernel"
chroot "$tree" depmod "${kernel#linux-image-}"

rm -rf "$lab/downloads" "$tree"/var/cache/apt/* "$tree"/var/lib/apt/lists/* "$tree"/usr/share/{doc,man,locale}
rm -f "$tree"/etc/{resolv.conf,hostname}
echo "$stamp" >"$lab/stamp"
