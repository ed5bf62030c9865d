# Generated from component.yaml by `make generate`, for the chart on its own. Waybill sets these from labels.
labels:
  container_infra_layout: flat
  container_infra_prefix: ""
  haproxy_tag: 3.2.19-alpine
  k8s_keystone_auth_tag: v1.34.1
  keystone_auth_enabled: true
  kube_tag: v1.34.3
images:
  proxy: docker.io/library/haproxy:3.2.19-alpine
  webhook: registry.k8s.io/provider-os/k8s-keystone-auth:v1.34.1
kubernetes:
  version: v1.34.3
  minor: 34
  suffix: ""
components: {}
flags: {}
node:
  group: ""
  role: ""
