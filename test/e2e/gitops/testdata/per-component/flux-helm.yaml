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
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
  ref:
    digest: sha256:22084614360cb789a43bcb3b61c1c871cc33d9b71076ffc73974161d83478b37
  url: oci://$REGISTRY/k8s/migration
  verify:
    provider: cosign
    secretRef:
      name: migration-cosign-keys
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: migration
  namespace: flux-system
spec:
  chartRef:
    kind: OCIRepository
    name: migration
  install:
    crds: CreateReplace
    strategy:
      name: RetryOnFailure
      retryInterval: 30s
  interval: 10m
  postRenderers:
  - kustomize:
      patches:
      - patch: |
          apiVersion: v1
          kind: Any
          metadata:
            annotations:
              helm.sh/resource-policy: keep
            name: any
        target:
          kind: (CustomResourceDefinition|Namespace)
  timeout: 10m
  upgrade:
    crds: CreateReplace
    strategy:
      name: RetryOnFailure
      retryInterval: 30s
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
