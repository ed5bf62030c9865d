# The kubelet's credentials, with the shared endpoint: the agent must be able to report
# a failure, and to take the release that mends it, while this node's API server is down.
apiVersion: v1
kind: Config
clusters:
  - name: cluster
    cluster:
      server: "{{ get .Values.components "api-proxy" | empty | ternary "((fact:api_server))" "https://127.0.0.1:7445" }}"
      certificate-authority: /etc/kubernetes/pki/ca.crt
users:
  - name: kubelet
    user:
      client-certificate: /etc/kubernetes/pki/kubelet-client.crt
      client-key: /etc/kubernetes/pki/kubelet-client.key
contexts:
  - name: default
    context:
      cluster: cluster
      user: kubelet
current-context: default
