# What `waybill secrets` printed for the bundle beside this file. Nothing uses these passwords.
---
apiVersion: v1
data:
  draws.json: eyJmb3JtYXQiOjEsImRyYXdzIjpbeyJmdW5jdGlvbiI6InJhbmRBbHBoYU51bSIsInJlYWNoZXMiOlsiZGVmYXVsdC9jbGllbnQvdXJsIiwiZGVmYXVsdC9kYi9wYXNzd29yZCIsImRlZmF1bHQvcHJveHkvaHRwYXNzd2QiXSwidGV4dCI6IndTSEpya1h5Rk9IdGd1ZlMxdmVSIn0seyJmdW5jdGlvbiI6InV1aWR2NCIsInJlYWNoZXMiOlsiZGVmYXVsdC9jbGllbnQvdXJsIl0sInRleHQiOiJmYWM4YzQxZS03ZGRiLTQyNzEtOTAzZS1jNzYxOTBjYjA3NmMifV19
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
  url: cG9zdGdyZXM6Ly9hcHA6d1NISnJrWHlGT0h0Z3VmUzF2ZVJAZGIvb3JkZXJzP2lkPWZhYzhjNDFlLTdkZGItNDI3MS05MDNlLWM3NjE5MGNiMDc2Yw==
kind: Secret
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    waybill.dev/generated: url=1dc68d8e
  name: client
  namespace: default
---
apiVersion: v1
data:
  password: d1NISnJrWHlGT0h0Z3VmUzF2ZVI=
  user: YXBw
kind: Secret
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    waybill.dev/generated: password=64c71bf8,user=dc697136
  name: db
  namespace: default
---
apiVersion: v1
data:
  htpasswd: YXBwOiQyYSQxMCRqdWRPRzhVUDFrbFRjRnNEVDlRV2tPeWJQVjRhcjM2dWF1ZUJmbTh4S0pnQUR6M3prNHpacQ==
kind: Secret
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    waybill.dev/generated: htpasswd=ebb5c422
  name: proxy
  namespace: default
