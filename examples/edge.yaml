# A release for small sites behind a proxy. It has no image prefix, so every site can mirror the same digest to its own registry.
apiVersion: waybill.dev/v1
kind: Release
extends: [platform.yaml]
name: edge
labels:
  container_infra_prefix: null
  auto_healing_enabled: false
  kubelet_options: null
  use_podman: false
  https_proxy: http://proxy.example.com:3128
nodeGroups:
  gpu: null
platforms: [linux/arm64]
overlays: [small]
images: [docker.io/library/busybox:1.37]
