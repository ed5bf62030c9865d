---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: openstack-ccm
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: waybill:openstack-ccm
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
  - patch
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
  - patch
  - update
- apiGroups:
  - ""
  resources:
  - nodes/status
  - services/status
  verbs:
  - patch
  - update
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: waybill:openstack-ccm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: waybill:openstack-ccm
subjects:
- kind: ServiceAccount
  name: openstack-ccm
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: openstack-ccm
  namespace: kube-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - cloud-controller-manager
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: openstack-ccm
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: openstack-ccm
subjects:
- kind: ServiceAccount
  name: openstack-ccm
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: openstack-ccm-authentication-reader
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
- kind: ServiceAccount
  name: openstack-ccm
  namespace: kube-system
---
apiVersion: v1
data:
  cloud.conf: |
    [Global]
    use-clouds = true
    clouds-file = /etc/openstack/clouds.yaml
    cloud = openstack

    [LoadBalancer]
    lb-provider = amphora
    lb-method = ROUND_ROBIN
    create-monitor = true
kind: ConfigMap
metadata:
  name: openstack-ccm
  namespace: kube-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: openstack-ccm
  name: openstack-ccm
  namespace: kube-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: openstack-ccm
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      annotations:
        checksum/config: dbb16169a0b0826ace7b35e523ebf98088e8aa8d62bdb9eae22ed8c273511b4f
      labels:
        app.kubernetes.io/name: openstack-ccm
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
        - --cloud-provider=openstack
        - --cloud-config=/etc/config/cloud.conf
        - --cluster-name=$(CLUSTER_ID)
        - --configure-cloud-routes=false
        - --use-service-account-credentials=false
        - --bind-address=127.0.0.1
        - --profiling=false
        command:
        - /bin/openstack-cloud-controller-manager
        env:
        - name: CLUSTER_ID
          valueFrom:
            configMapKeyRef:
              key: cluster_id
              name: waybill-facts
        - name: SSL_CERT_DIR
          value: /etc/openstack
        image: registry.example.com/magnum/registry.k8s.io/provider-os/openstack-cloud-controller-manager:v1.35.0@sha256:8fa2d9b3422dfb7c766e653f57f4448881a4e32aeb63f15d454a9cccfc1700fd
        imagePullPolicy: IfNotPresent
        livenessProbe:
          httpGet:
            host: 127.0.0.1
            path: /healthz
            port: https
            scheme: HTTPS
          initialDelaySeconds: 60
          timeoutSeconds: 10
        name: openstack-ccm
        ports:
        - containerPort: 10258
          name: https
        resources:
          requests:
            cpu: 100m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /etc/config
          name: config
          readOnly: true
        - mountPath: /etc/openstack
          name: credentials
          readOnly: true
      dnsPolicy: Default
      hostNetwork: true
      initContainers:
      - args:
        - taint
        - nodes
        - --selector=!node.kubernetes.io/instance-type
        - --overwrite
        - node.cloudprovider.kubernetes.io/uninitialized=true:PreferNoSchedule
        command:
        - kubectl
        image: registry.example.com/magnum/registry.k8s.io/kubectl:v1.35.8@sha256:729c1a034e07e2af6961be760344e98b9bb1e5df647ee50acd83e63b762b9e40
        imagePullPolicy: IfNotPresent
        name: mark-existing-nodes
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: openstack-ccm
      tolerations:
      - key: CriticalAddonsOnly
        operator: Exists
      - effect: NoSchedule
        key: node-role.kubernetes.io/control-plane
        operator: Exists
      - effect: NoSchedule
        key: node.cloudprovider.kubernetes.io/uninitialized
        operator: Exists
      - effect: NoSchedule
        key: node.kubernetes.io/not-ready
        operator: Exists
      - effect: NoSchedule
        key: node.kubernetes.io/network-unavailable
        operator: Exists
      topologySpreadConstraints:
      - labelSelector:
          matchExpressions:
          - key: app.kubernetes.io/name
            operator: Exists
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        nodeTaintsPolicy: Honor
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
      - labelSelector:
          matchExpressions:
          - key: app.kubernetes.io/name
            operator: Exists
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - configMap:
          name: openstack-ccm
        name: config
      - name: credentials
        secret:
          secretName: openstack-credentials
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: openstack-ccm
  namespace: kube-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: openstack-ccm
  unhealthyPodEvictionPolicy: AlwaysAllow
