# migration 1.0.0, written by `waybill gitops`. Run it again for the next release.
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/ssa: IfNotPresent
  name: migration
---
apiVersion: v1
data:
  region: north
kind: ConfigMap
metadata:
  name: waybill-facts
  namespace: migration
---
apiVersion: v1
kind: Secret
metadata:
  name: migration-cosign-keys
  namespace: flux-system
stringData:
  key-1.pub: $PUBLIC_KEY
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: migration
  namespace: flux-system
spec:
  insecure: true
  interval: 10m
  ref:
    digest: sha256:e65f23232b93450db8db1a54bc763d1c70e1c57ec6ed3911ef9e3c16ca8197b4
  url: oci://$REGISTRY/k8s/migration-bundle
  verify:
    provider: cosign
    secretRef:
      name: migration-cosign-keys
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: migration-dashboard
  namespace: flux-system
spec:
  interval: 10m
  patches:
  - patch: |
      apiVersion: v1
      kind: Any
      metadata:
        annotations:
          kustomize.toolkit.fluxcd.io/prune: disabled
        name: any
    target:
      kind: (CustomResourceDefinition|Namespace)
  path: ./manifests/dashboard
  prune: true
  retryInterval: 30s
  sourceRef:
    kind: OCIRepository
    name: migration
  timeout: 10m
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: migration-store
  namespace: flux-system
spec:
  interval: 10m
  patches:
  - patch: |
      apiVersion: v1
      kind: Any
      metadata:
        annotations:
          kustomize.toolkit.fluxcd.io/prune: disabled
        name: any
    target:
      kind: (CustomResourceDefinition|Namespace)
  path: ./manifests/store
  prune: true
  retryInterval: 30s
  sourceRef:
    kind: OCIRepository
    name: migration
  timeout: 10m
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: migration-shop
  namespace: flux-system
spec:
  dependsOn:
  - name: migration-store
  interval: 10m
  patches:
  - patch: |
      apiVersion: v1
      kind: Any
      metadata:
        annotations:
          kustomize.toolkit.fluxcd.io/prune: disabled
        name: any
    target:
      kind: (CustomResourceDefinition|Namespace)
  path: ./manifests/shop
  prune: true
  retryInterval: 30s
  sourceRef:
    kind: OCIRepository
    name: migration
  timeout: 10m
  wait: true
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
  name: waybill-rollout
  namespace: kube-system
