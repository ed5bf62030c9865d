---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: draino
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: waybill:draino
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
  - update
- apiGroups:
  - ""
  resources:
  - nodes/status
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
  - update
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: waybill:draino
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: waybill:draino
subjects:
- kind: ServiceAccount
  name: draino
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: draino
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resources:
  - endpoints
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - draino
  resources:
  - endpoints
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: draino
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: draino
subjects:
- kind: ServiceAccount
  name: draino
  namespace: kube-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: draino
  name: draino
  namespace: kube-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: draino
  template:
    metadata:
      annotations:
        prometheus.io/port: "10002"
        prometheus.io/scrape: "true"
      labels:
        app.kubernetes.io/name: draino
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - preference:
              matchExpressions:
              - key: node-role.kubernetes.io/control-plane
                operator: Exists
            weight: 100
      containers:
      - args:
        - --namespace=kube-system
        - --node-label-expr=(metadata.labels['draino-enabled'] == 'true' || !('draino-enabled' in metadata.labels) && metadata.labels['magnum.openstack.org/role'] == 'worker') && !('waybill.dev/upgrading' in metadata.labels)
        - --evict-emptydir-pods
        - --evict-statefulset-pods
        - --evict-unreplicated-pods
        - Ready=False,10m
        - Ready=Unknown,10m
        - KernelDeadlock
        - ReadonlyFilesystem
        command:
        - /draino
        image: registry.example.com/k8s/draino:450a853@sha256:7b60b4ff35d61bc400f58993a472188e4eaf77509f916cd37b99a77ceee72d6c
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            path: /healthz
            port: metrics
          initialDelaySeconds: 30
        name: draino
        ports:
        - containerPort: 10002
          name: metrics
        resources:
          requests:
            cpu: 10m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /tmp
          name: tmp
      nodeSelector:
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: draino
      tolerations:
      - key: CriticalAddonsOnly
        operator: Exists
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      volumes:
      - emptyDir: {}
        name: tmp
