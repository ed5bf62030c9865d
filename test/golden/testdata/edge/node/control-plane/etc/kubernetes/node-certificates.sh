#!/bin/sh
# Has kubeadm issue what a node's kubelet and kube-proxy sign in with, and puts it into a folder.
# The folder's files belong in /etc/kubernetes/pki on that node.
set -eu
# A release that carries kubeadm puts it where sudo does not look.
PATH=$PATH:/opt/bin

if [ $# -ne 2 ]; then
	echo "usage: $0 NODE_NAME FOLDER" >&2
	exit 2
fi
node=$1 folder=$2
config=$(dirname "$0")/kubeadm.yaml

# field NAME decodes a field of the kubeconfig that kubeadm printed.
field() {
	printf '%s\n' "$kubeconfig" | sed -n "s/^ *$1: //p" | base64 -d
}

# issue FILE ARGUMENT... writes FILE.crt and FILE.key.
issue() {
	file=$folder/$1
	shift
	kubeconfig=$(kubeadm kubeconfig user --config "$config" "$@")
	field client-certificate-data >"$file.crt"
	(umask 077 && field client-key-data >"$file.key")
}

mkdir -p "$folder"
issue kubelet-client --client-name "system:node:$node" --org system:nodes
issue kube-proxy --client-name system:kube-proxy
[ -f "$folder/ca.crt" ] || field certificate-authority-data >"$folder/ca.crt"
