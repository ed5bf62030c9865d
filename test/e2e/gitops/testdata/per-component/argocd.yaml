# migration 1.0.0, written by `waybill gitops`. Run it again for the next release.
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/sync-wave: "-1"
    helm.sh/resource-policy: keep
  name: migration
---
apiVersion: v1
data:
  region: north
kind: ConfigMap
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  name: waybill-facts
  namespace: migration
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
  labels:
    argocd.argoproj.io/secret-type: repository
  name: migration-repository
  namespace: argocd
stringData:
  insecureOCIForceHttp: "true"
  type: oci
  url: oci://$REGISTRY/k8s/migration-bundle
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "0"
  finalizers:
  - resources-finalizer.argocd.argoproj.io
  name: migration-dashboard
  namespace: argocd
spec:
  destination:
    server: https://kubernetes.default.svc
  project: default
  source:
    kustomize:
      patches:
      - patch: |
          apiVersion: v1
          kind: Any
          metadata:
            annotations:
              argocd.argoproj.io/compare-options: IgnoreExtraneous
              argocd.argoproj.io/sync-options: Prune=false,Delete=false
            name: any
        target:
          kind: (CustomResourceDefinition|Namespace)
    path: manifests/dashboard
    repoURL: oci://$REGISTRY/k8s/migration-bundle
    targetRevision: sha256:e65f23232b93450db8db1a54bc763d1c70e1c57ec6ed3911ef9e3c16ca8197b4
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    retry:
      limit: 20
    syncOptions:
    - ServerSideApply=true
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "0"
  finalizers:
  - resources-finalizer.argocd.argoproj.io
  name: migration-store
  namespace: argocd
spec:
  destination:
    server: https://kubernetes.default.svc
  project: default
  source:
    kustomize:
      patches:
      - patch: |
          apiVersion: v1
          kind: Any
          metadata:
            annotations:
              argocd.argoproj.io/compare-options: IgnoreExtraneous
              argocd.argoproj.io/sync-options: Prune=false,Delete=false
            name: any
        target:
          kind: (CustomResourceDefinition|Namespace)
      - patch: |
          $patch: delete
          apiVersion: v1
          kind: Namespace
          metadata:
            name: migration
        target:
          kind: Namespace
          name: migration
    path: manifests/store
    repoURL: oci://$REGISTRY/k8s/migration-bundle
    targetRevision: sha256:e65f23232b93450db8db1a54bc763d1c70e1c57ec6ed3911ef9e3c16ca8197b4
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    retry:
      limit: 20
    syncOptions:
    - ServerSideApply=true
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "1"
  finalizers:
  - resources-finalizer.argocd.argoproj.io
  name: migration-shop
  namespace: argocd
spec:
  destination:
    server: https://kubernetes.default.svc
  project: default
  source:
    kustomize:
      patches:
      - patch: |
          apiVersion: v1
          kind: Any
          metadata:
            annotations:
              argocd.argoproj.io/compare-options: IgnoreExtraneous
              argocd.argoproj.io/sync-options: Prune=false,Delete=false
            name: any
        target:
          kind: (CustomResourceDefinition|Namespace)
    path: manifests/shop
    repoURL: oci://$REGISTRY/k8s/migration-bundle
    targetRevision: sha256:e65f23232b93450db8db1a54bc763d1c70e1c57ec6ed3911ef9e3c16ca8197b4
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    retry:
      limit: 20
    syncOptions:
    - ServerSideApply=true
---
apiVersion: v1
data:
  controlPlane: control-plane
  digest: sha256:e65f23232b93450db8db1a54bc763d1c70e1c57ec6ed3911ef9e3c16ca8197b4
  drainTimeout: 10m0s
  groups: worker
  maxUnavailable: "1"
  paused: "false"
  reference: oci://$REGISTRY/k8s/migration-bundle
  version: "1"
kind: ConfigMap
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "2"
  name: waybill-rollout
  namespace: kube-system
