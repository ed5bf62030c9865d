# Generated from component.yaml by `make generate`, for the chart on its own. Waybill sets these from labels.
labels:
  container_infra_layout: flat
  container_infra_prefix: ""
  coredns_enabled: true
  coredns_tag: v1.12.1
  dns_cluster_domain: cluster.local
  dns_service_ip: 10.254.0.10
  dns_upstream_servers: []
  kube_tag: v1.34.3
images:
  coredns: registry.k8s.io/coredns/coredns:v1.12.1
kubernetes:
  version: v1.34.3
  minor: 34
  suffix: ""
components: {}
flags: {}
node:
  group: ""
  role: ""
