apiVersion: waybill.dev/v1
kind: Component
namespace: kube-system
switch: api_proxy_enabled
needs: [kubelet]
uses: [apiserver_port]
example: {api_proxy_enabled: "true"}

labels:
  api_proxy_enabled:
    type: bool
    description: Whether each node reaches the API servers through a haproxy of its own at 127.0.0.1:7445, so that several of them need no load balancer.
  haproxy_tag:
    type: tag
    default: 3.2.19-alpine
    example: 3.0.11-alpine
    description: Version of haproxy, which is the node's API proxy, and stands in front of Keystone's webhook, Prometheus and node-exporter.

images:
  haproxy: docker.io/library/haproxy:${haproxy_tag}

facts:
  - {name: api_servers, type: members, description: "The control-plane nodes, as name=address,name=address."}

hostFiles:
  - {path: /etc/kubernetes/manifests/api-proxy.yaml, template: host/pod.yaml, mode: "0600"}
  - {path: /etc/kubernetes/api-proxy/haproxy.cfg, template: host/haproxy.cfg, restarts: [api-proxy]}

services:
  - {name: api-proxy, manifest: /etc/kubernetes/manifests/api-proxy.yaml, health: "http://127.0.0.1:7446/healthz"}
