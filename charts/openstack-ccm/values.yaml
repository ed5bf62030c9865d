# Generated from component.yaml by `make generate`, for the chart on its own. Waybill sets these from labels.
labels:
  cloud_provider_enabled: true
  cloud_provider_tag: v1.34.1
  container_infra_layout: flat
  container_infra_prefix: ""
  kube_tag: v1.34.3
  octavia_lb_algorithm: ROUND_ROBIN
  octavia_lb_healthcheck: true
  octavia_provider: amphora
  volume_driver: ""
images:
  controller: registry.k8s.io/provider-os/openstack-cloud-controller-manager:v1.34.1
  kubectl: registry.k8s.io/kubectl:v1.34.3
kubernetes:
  version: v1.34.3
  minor: 34
  suffix: ""
components: {}
flags: {}
node:
  group: ""
  role: ""
