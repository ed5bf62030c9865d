apiVersion: waybill.dev/v1
kind: Component
namespace: kube-system
switch: keystone_auth_enabled
uses: [haproxy_tag]
example: {keystone_auth_enabled: true}

labels:
  keystone_auth_enabled:
    type: bool
    magnumDefault: true
    description: Let users sign in with Keystone tokens, as keystone:DOMAIN_ID:NAME. RBAC decides what they may do; their project's ID is one of their groups.
  k8s_keystone_auth_tag:
    type: tag
    default: {"1.28": v1.28.3, "1.29": v1.29.1, "1.30": v1.30.3, "1.31": v1.31.4, "1.32": v1.32.1, "1.33": v1.33.1, "1.34": v1.34.1, "1.35": v1.35.0, "1.36": v1.36.0}
    example: v1.34.0
    description: Version of the Keystone webhook.

checks:
  - when: matches(k8s_keystone_auth_tag, "^v1[.](1?[0-9]|2[0-7])[.]")
    label: k8s_keystone_auth_tag
    severity: warning
    message: k8s_keystone_auth_tag ${k8s_keystone_auth_tag} is older than these manifests, and registry.k8s.io has no image before v1.24.6
    fix: leave k8s_keystone_auth_tag out, so that it follows kube_tag

images:
  webhook: registry.k8s.io/provider-os/k8s-keystone-auth:${k8s_keystone_auth_tag}
  proxy: docker.io/library/haproxy:${haproxy_tag}

secrets:
  - name: keystone-auth-tls
    keys: [tls.crt, tls.key]
    description: A certificate for 127.0.0.1 from the cluster's CA. Keystone's private CA may stand beside it as ca.crt.

facts:
  - {name: openstack_auth_url, scope: cluster, description: "Keystone's address, such as https://keystone.example.com:5000/v3."}

hostFiles:
  - {path: /etc/kubernetes/apiserver/keystone-webhook.yaml, roles: [control-plane], file: host/webhook.yaml, mode: "0600"}

fragments:
  - program: kube-apiserver
    roles: [control-plane]
    when: on("control-plane")
    content: |
      --authentication-token-webhook-config-file=/etc/kubernetes/apiserver/keystone-webhook.yaml
      --authentication-token-webhook-version=v1beta1
