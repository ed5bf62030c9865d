{{- $proxied := get .Values.components "api-proxy" -}}
apiVersion: v1
kind: Config
clusters:
  - name: cluster
    cluster:
      {{- if and (eq .Values.node.role "control-plane") (get .Values.components "control-plane") }}
      # A kubelet must not be newer than its API server, and only this node's is upgraded with it.
      server: "https://127.0.0.1:{{ int .Values.labels.apiserver_port }}"
      {{- if not $proxied }}
      # Every API server's certificate names the shared endpoint, but not every one names loopback.
      tls-server-name: "((fact:api_server|hostname))"
      {{- end }}
      {{- else }}
      server: "{{ empty $proxied | ternary "((fact:api_server))" "https://127.0.0.1:7445" }}"
      {{- end }}
      certificate-authority: /etc/kubernetes/pki/ca.crt
users:
  - name: kubelet
    user:
      {{- if include "kubelet.joinsByToken" . }}
      token: "((fact:bootstrap_token|json))"
      {{- else }}
      client-certificate: /etc/kubernetes/pki/kubelet-client.crt
      client-key: /etc/kubernetes/pki/kubelet-client.key
      {{- end }}
contexts:
  - name: default
    context:
      cluster: cluster
      user: kubelet
current-context: default
