apiVersion: apps/v1
kind: Deployment
metadata:
  name: draino
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/name: draino}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: draino}
  template:
    metadata:
      labels: {app.kubernetes.io/name: draino}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "10002"
    spec:
      serviceAccountName: draino
      priorityClassName: system-cluster-critical
      # Its image is built for amd64 alone.
      nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: draino
          image: {{ .Values.images.draino | quote }}
          imagePullPolicy: IfNotPresent
          command: [/draino]
          args:
            - --namespace={{ .Release.Namespace }}
            # A kubelet labels its Node only when it registers, so workers are known by the label that all have from the start.
            - >-
              --node-label-expr=(metadata.labels['draino-enabled'] == 'true' ||
              !('draino-enabled' in metadata.labels) && metadata.labels['magnum.openstack.org/role'] == 'worker') &&
              !('waybill.dev/upgrading' in metadata.labels)
            - --evict-emptydir-pods
            - --evict-statefulset-pods
            - --evict-unreplicated-pods
            # The wait outlasts a reboot or an upgrade of the node.
            - Ready=False,10m
            - Ready=Unknown,10m
            - KernelDeadlock
            - ReadonlyFilesystem
          ports:
            - {name: metrics, containerPort: 10002}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 30
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
