# A release with only a team's own chart and one systemd unit, and none of the built-in components.
apiVersion: waybill.dev/v1
kind: Release
name: billing
version: 0.3.0
base: none
labels:
  container_infra_prefix: registry.example.com/billing/
  billing_replicas: 3
components:
  - path: ./chart
