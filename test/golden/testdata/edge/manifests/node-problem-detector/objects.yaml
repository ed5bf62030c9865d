---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-problem-detector
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: waybill:node-problem-detector
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - nodes/status
  verbs:
  - patch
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
  name: waybill:node-problem-detector
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: waybill:node-problem-detector
subjects:
- kind: ServiceAccount
  name: node-problem-detector
  namespace: kube-system
---
apiVersion: v1
data:
  kernel.json: |
    {
      "source": "kernel-monitor",
      "plugin": "kmsg",
      "logPath": "/dev/kmsg",
      "lookback": "5m",
      "bufferSize": 10,
      "conditions": [
        {"type": "KernelDeadlock", "reason": "NoRuntimeTaskHung", "message": "no task of the runtime or the kubelet is stuck in the kernel"},
        {"type": "ReadonlyFilesystem", "reason": "FilesystemsWritable", "message": "the kernel has taken no filesystem out of service"}
      ],
      "rules": [
        {"type": "permanent", "condition": "KernelDeadlock", "reason": "RuntimeTaskHung", "pattern": "task (containerd|kubelet):\\d+ blocked for more than \\d+ seconds.*"},
        {"type": "permanent", "condition": "ReadonlyFilesystem", "reason": "FilesystemRemounted", "pattern": "Remounting filesystem read-only.*"},
        {"type": "permanent", "condition": "ReadonlyFilesystem", "reason": "FilesystemShutDown", "pattern": "XFS .*Shutting down filesystem.*"},
        {"type": "temporary", "reason": "OOMKilling", "pattern": "Killed process \\d+ .*"},
        {"type": "temporary", "reason": "TaskHung", "pattern": "task .+ blocked for more than \\d+ seconds.*"},
        {"type": "temporary", "reason": "KernelOops", "pattern": "BUG: (kernel NULL pointer dereference|unable to handle|soft lockup).*"},
        {"type": "temporary", "reason": "IOError", "pattern": "(Buffer I/O error|EXT4-fs error).*"},
        {"type": "temporary", "reason": "HardwareError", "pattern": "\\[Hardware Error\\].*"}
      ]
    }
kind: ConfigMap
metadata:
  name: node-problem-detector
  namespace: kube-system
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  labels:
    app.kubernetes.io/name: node-problem-detector
  name: node-problem-detector
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: node-problem-detector
  template:
    metadata:
      annotations:
        checksum/config: beee4c6db5b260b7a489898a8c7ba52c95e71427f26fabbecc27bb78392d3a33
        prometheus.io/port: "20257"
        prometheus.io/scrape: "true"
      labels:
        app.kubernetes.io/name: node-problem-detector
    spec:
      containers:
      - args:
        - --config.system-log-monitor=/etc/node-problem-detector/kernel.json
        - --logtostderr
        - --prometheus-address=0.0.0.0
        command:
        - /node-problem-detector
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        image: registry.k8s.io/node-problem-detector/node-problem-detector:v0.8.19@sha256:7c727743d04c2a94f1877bf6b0675d774c48b72a38dfabd4229fbf8f0306b0b8
        imagePullPolicy: IfNotPresent
        name: node-problem-detector
        ports:
        - containerPort: 20257
          name: metrics
        readinessProbe:
          httpGet:
            path: /metrics
            port: metrics
        resources:
          limits:
            memory: 128Mi
          requests:
            cpu: 10m
            memory: 48Mi
        securityContext:
          privileged: true
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /etc/node-problem-detector
          name: config
          readOnly: true
        - mountPath: /dev/kmsg
          name: kmsg
          readOnly: true
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      serviceAccountName: node-problem-detector
      tolerations:
      - operator: Exists
      volumes:
      - configMap:
          name: node-problem-detector
        name: config
      - hostPath:
          path: /dev/kmsg
          type: CharDevice
        name: kmsg
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
