{{- $labels := .Values.labels -}}
{{- $ip := $labels.node_local_dns_ip -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: node-local-dns
  namespace: {{ .Release.Namespace }}
data:
  Corefile.base: |
    {{ $labels.dns_cluster_domain }}:53 in-addr.arpa:53 ip6.arpa:53 {
        errors
        bind {{ $ip }}
        health {{ if contains ":" $ip }}[{{ $ip }}]{{ else }}{{ $ip }}{{ end }}:9254
        prometheus :9253
        cache 30 {
            denial 9984 5
        }
        # TCP spares the node's connection tracking the races that lose UDP answers.
        forward . {{ $labels.dns_service_ip }} {
            force_tcp
        }
        reload
    }
    .:53 {
        errors
        bind {{ $ip }}
        prometheus :9253
        cache 30
        {{- with $labels.dns_upstream_servers }}
        forward . {{ join " " . }}
        {{- else }}
        # The cache exits if this list is empty, as a node's may be, so it ends with the cluster's DNS.
        forward . /etc/resolv.conf {{ $labels.dns_service_ip }} {
            policy sequential
        }
        {{- end }}
        loop
        reload
    }
