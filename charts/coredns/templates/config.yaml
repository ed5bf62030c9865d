{{- $upstreams := .Values.labels.dns_upstream_servers -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: coredns
  namespace: {{ .Release.Namespace }}
data:
  Corefile: |
    .:53 {
        errors
        health {
            lameduck 5s
        }
        ready
        prometheus :9153
        kubernetes {{ .Values.labels.dns_cluster_domain }} in-addr.arpa ip6.arpa {
            pods verified
            fallthrough in-addr.arpa ip6.arpa
        }
        {{- if $upstreams }}
        forward . {{ join " " $upstreams }} {
            policy random
        {{- else }}
        # CoreDNS exits if this list is empty, as a node's may be, so it ends with the server below.
        # The node's servers are listed twice, so that one lost packet does not fail a query.
        forward . /etc/resolv.conf /etc/resolv.conf 127.0.0.1:1053 {
            policy sequential
        {{- end }}
            {{- if not (include "coredns.old" .) }}
            max_concurrent 1000
            {{- end }}
        }
        cache 30
        loop
        loadbalance
        reload
    }
    {{- if not $upstreams }}
    .:1053 {
        bind 127.0.0.1
        template ANY ANY {
            rcode SERVFAIL
        }
    }
    {{- end }}
