# Generated from component.yaml by `make generate`, for the chart on its own. Waybill sets these from labels.
labels:
  container_infra_layout: flat
  container_infra_prefix: ""
  dns_cluster_domain: cluster.local
  dns_service_ip: 10.254.0.10
  dns_upstream_servers: []
  kube_tag: v1.34.3
  node_local_dns_enabled: true
  node_local_dns_ip: 169.254.20.10
  node_local_dns_tag: 1.25.0
  pod_network_cidr: 10.100.0.0/16
images:
  cache: registry.k8s.io/dns/k8s-dns-node-cache:1.25.0
kubernetes:
  version: v1.34.3
  minor: 34
  suffix: ""
components: {}
flags: {}
node:
  group: ""
  role: ""
