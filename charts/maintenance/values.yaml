# Generated from component.yaml by `make generate`, for the chart on its own. Waybill sets these from labels.
labels:
  container_infra_layout: flat
  container_infra_prefix: ""
  control_plane_enabled: true
  kube_tag: v1.34.3
  kubelet_enabled: true
  maintenance_enabled: true
  worker_credentials: certificate
images: {}
kubernetes:
  version: v1.34.3
  minor: 34
  suffix: ""
components: {}
flags: {}
node:
  group: ""
  role: ""
