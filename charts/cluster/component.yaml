apiVersion: waybill.dev/v1
kind: Component
namespace: kube-system

labels:
  network_driver:
    type: enum
    values: [flannel, calico, canal, cilium, none]
    default: flannel
    description: The pod network. With cilium or none, a component of your own brings it.
  pod_network_cidr:
    type: cidr
    default: 10.100.0.0/16
    example: 10.244.0.0/16
    description: The range of pod addresses, for the pod network, kube-proxy and the controller manager alike.
  node_cidr_mask_size:
    type: int
    min: 8
    max: 124
    default: 24
    example: 25
    description: Prefix length of the part of the pod range that each node gets.
  service_cluster_ip_range:
    type: cidr
    default: 10.254.0.0/16
    example: 10.96.0.0/16
    description: The range of Service addresses.
  dns_service_ip:
    type: ip
    defaultFrom: address(service_cluster_ip_range, 10)
    example: 10.254.0.53
    description: Address of the cluster's DNS Service. By default, the tenth of the Service range.
  dns_cluster_domain:
    type: dns
    default: cluster.local
    example: k8s.example.com
    description: The DNS suffix of Services and pods.
  apiserver_port:
    type: int
    min: 1
    max: 65535
    default: 6443
    example: 8443
    description: The port on which each API server listens.
  tls_disabled:
    type: bool
    description: Magnum's switch for an API on plain HTTP. Only false works.

checks:
  - when: tls_disabled
    label: tls_disabled
    message: the API server has served only HTTPS since Kubernetes 1.20
    fix: set tls_disabled=false, or leave it out
  - when: network_driver == "cilium" && !on("cilium")
    label: network_driver
    message: Cilium is not built in
    fix: add its chart under `components`, named cilium; `waybill import` on this file writes that entry
  - when: on("cilium") && network_driver != "cilium" && network_driver != "none"
    label: network_driver
    severity: warning
    message: the release has both ${network_driver} and Cilium as its pod network
    fix: set network_driver=cilium; to chain the two, give Cilium's component another name
  - when: overlaps(pod_network_cidr, service_cluster_ip_range)
    label: pod_network_cidr
    message: the pod range ${pod_network_cidr} overlaps the Service range ${service_cluster_ip_range}
    fix: choose ranges that do not overlap
  - when: ipv6(pod_network_cidr) != ipv6(service_cluster_ip_range)
    label: pod_network_cidr
    message: the pod range ${pod_network_cidr} and the Service range ${service_cluster_ip_range} are of different IP families
    fix: make both IPv4 or both IPv6
  - when: node_cidr_mask_size < prefixlen(pod_network_cidr)
    label: node_cidr_mask_size
    message: a node's /${node_cidr_mask_size} does not fit into the pod range ${pod_network_cidr}
    fix: choose a larger pod range, or a higher node_cidr_mask_size
  - when: "!ipv6(pod_network_cidr) && node_cidr_mask_size > 30"
    label: node_cidr_mask_size
    message: a node's /${node_cidr_mask_size} has no address for a pod
    fix: use 30 or less; 24 gives each node 254 addresses
  - when: node_cidr_mask_size >= prefixlen(pod_network_cidr) && subnets(pod_network_cidr, node_cidr_mask_size) > 65536 && ipv6(pod_network_cidr)
    label: node_cidr_mask_size
    message: the controller manager cannot split ${pod_network_cidr} into more than 65536 node ranges
    fix: choose a node_cidr_mask_size at most 16 above the pod range's prefix length
  - when: "!contains(service_cluster_ip_range, dns_service_ip)"
    label: dns_service_ip
    message: the DNS address ${dns_service_ip} is outside the Service range ${service_cluster_ip_range}
    fix: choose an address in that range, or leave dns_service_ip out
  - when: dns_service_ip == address(service_cluster_ip_range, 0) || dns_service_ip == address(service_cluster_ip_range, 1)
    label: dns_service_ip
    message: the first two addresses of the Service range belong to the network and the API server, so DNS cannot have ${dns_service_ip}
    fix: choose a later address, or leave dns_service_ip out

fixed:
  - {name: network_driver, reason: "nodes keep the old network's interfaces, routes and CNI files: build a new cluster"}
  - {name: pod_network_cidr, reason: "Nodes keep their part of the old range, and pods their addresses: build a new cluster"}
  - {name: node_cidr_mask_size, reason: "a Node keeps the range that it has: only new Nodes get the new size"}
  - {name: service_cluster_ip_range, reason: "Services keep their addresses, and the API server's certificate names its old one: build a new cluster"}

figures:
  - name: max_nodes
    value: subnets(pod_network_cidr, node_cidr_mask_size)
    description: How many nodes the pod range allows.

facts:
  - {name: node_name, type: name, description: The node's name in the cluster. The host name stays as it is.}
  - {name: node_ip, type: ip, description: The address at which the rest of the cluster reaches the node.}
  - {name: api_server, type: url, description: "The cluster's API endpoint, such as https://api.example.com:6443."}
