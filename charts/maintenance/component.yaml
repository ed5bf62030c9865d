apiVersion: waybill.dev/v1
kind: Component
namespace: kube-system
switch: maintenance_enabled
after: [kubelet, control-plane, kube-proxy]
uses: [kubelet_enabled, control_plane_enabled, worker_credentials]

labels:
  maintenance_enabled:
    type: bool
    defaultFrom: kubelet_enabled || control_plane_enabled
    description: Run `waybill-node maintain` on a timer, which renews certificates and takes snapshots of etcd. By default, where the release has the kubelet or the control plane.

hostFiles:
  - {path: /etc/systemd/system/waybill-maintain.timer, template: host/waybill-maintain.timer}
  # An apply starts every unit that is not a template, and would then wait for this one.
  - {path: /etc/systemd/system/waybill-maintain@.service, template: host/waybill-maintain.service}
