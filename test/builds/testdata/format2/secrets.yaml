# What `waybill secrets` printed for the bundle beside this file. Nothing uses these passwords.
---
apiVersion: v1
data:
  draws.json: eyJmb3JtYXQiOjEsImRyYXdzIjpbeyJmdW5jdGlvbiI6InJhbmRBbHBoYU51bSIsInJlYWNoZXMiOlsiZGVmYXVsdC9jbGllbnQvdXJsIiwiZGVmYXVsdC9kYi9wYXNzd29yZCIsImRlZmF1bHQvcHJveHkvaHRwYXNzd2QiXSwidGV4dCI6IkdlUmxlcTNyalo4UjRsR2FoNGNJIn0seyJmdW5jdGlvbiI6InV1aWR2NCIsInJlYWNoZXMiOlsiZGVmYXVsdC9jbGllbnQvdXJsIl0sInRleHQiOiI1OTkyYWZhYS1lM2IzLTQ2N2MtYTA5OC1iY2QwMTIzNTNiODQifV19
kind: Secret
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: waybill-generated-app
  namespace: default
type: waybill.dev/generated
---
apiVersion: v1
data:
  url: cG9zdGdyZXM6Ly9hcHA6R2VSbGVxM3JqWjhSNGxHYWg0Y0lAZGIvb3JkZXJzP2lkPTU5OTJhZmFhLWUzYjMtNDY3Yy1hMDk4LWJjZDAxMjM1M2I4NA==
kind: Secret
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: client
  namespace: default
---
apiVersion: v1
data:
  password: R2VSbGVxM3JqWjhSNGxHYWg0Y0k=
  user: YXBw
kind: Secret
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: db
  namespace: default
---
apiVersion: v1
data:
  htpasswd: YXBwOiQyYSQxMCR5VFFxelk0L0F5cS8uc21wZkZNWVMuVmp5ZHNpMmFjUVd0OXk3Qmd5cjhtcHJlRWoxMjhuTw==
kind: Secret
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: proxy
  namespace: default
