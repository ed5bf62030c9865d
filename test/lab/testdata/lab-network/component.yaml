apiVersion: waybill.dev/v1
kind: Component
namespace: kube-system
when: network_driver == "none"
uses: [pod_network_cidr, network_driver]

hostFiles:
  - path: /etc/cni/net.d/10-lab.conflist
    content: |
      {
        "cniVersion": "1.0.0",
        "name": "lab",
        "plugins": [{
          "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
          "ipam": {"type": "host-local", "subnet": "{{ .Values.labels.pod_network_cidr }}"}
        }]
      }
