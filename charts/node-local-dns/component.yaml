apiVersion: waybill.dev/v1
kind: Component
namespace: kube-system
switch: node_local_dns_enabled
after: [coredns]
uses: [dns_service_ip, dns_cluster_domain, dns_upstream_servers, pod_network_cidr]
example: {node_local_dns_enabled: true}

labels:
  node_local_dns_enabled:
    type: bool
    description: Answer pods' DNS queries from a cache on their own node.
  node_local_dns_tag:
    type: tag
    default: 1.25.0
    example: 1.24.0
    description: Version of the node cache.
  node_local_dns_ip:
    type: ip
    default: 169.254.20.10
    example: 169.254.25.10
    description: The address at which each node's cache listens. Nothing else may use it.

checks:
  - when: ipv6(pod_network_cidr) != matches(node_local_dns_ip, ":")
    label: node_local_dns_ip
    message: pods in ${pod_network_cidr} cannot reach a cache at ${node_local_dns_ip}
    fix: set node_local_dns_ip to an unused address of the pods' IP family
  - when: node_local_dns_ip == dns_service_ip || contains(pod_network_cidr, node_local_dns_ip)
    label: node_local_dns_ip
    message: the cache's address ${node_local_dns_ip} belongs to a pod or to the DNS Service
    fix: choose a link-local address, or leave node_local_dns_ip out
  - when: has(dns_upstream_servers, node_local_dns_ip)
    label: dns_upstream_servers
    message: the cache at ${node_local_dns_ip} would send its queries to itself
    fix: name servers outside the cluster

images:
  cache: registry.k8s.io/dns/k8s-dns-node-cache:${node_local_dns_tag}

fragments:
  # The flag replaces the list in the kubelet's file. Pods fall back on the Service while the cache restarts.
  - program: kubelet
    when: on("kubelet")
    content: --cluster-dns={{ .Values.labels.node_local_dns_ip }},{{ .Values.labels.dns_service_ip }}
