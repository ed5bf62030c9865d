apiVersion: waybill.dev/v1
kind: Component
namespace: kube-system
after: [flannel, calico]
uses: [dns_service_ip, dns_cluster_domain]

labels:
  coredns_tag:
    type: tag
    default: {"1.28": v1.10.1, "1.29": v1.11.1, "1.31": v1.11.3, "1.33": v1.12.0, "1.34": v1.12.1, "1.35": v1.13.1, "1.36": v1.14.2}
    rewrite: [{pattern: '^(\d)', to: 'v$1'}]
    example: v1.12.4
    description: CoreDNS version. Docker Hub's spelling, with no v, is taken too.
  dns_upstream_servers:
    type: list
    of: ip
    example: 192.0.2.53,192.0.2.54
    description: The name servers that cluster DNS asks for names outside the cluster. By default, those of the node that it runs on.

checks:
  - when: matches(dns_upstream_servers, `(^|,)(127\.[^,]*|0\.0\.0\.0|::1?)(,|$)`) || has(dns_upstream_servers, dns_service_ip)
    label: dns_upstream_servers
    message: cluster DNS would send its queries to itself
    fix: name servers that pods can reach, and not loopback or the DNS Service

images:
  coredns: registry.k8s.io/coredns/coredns:${coredns_tag}
