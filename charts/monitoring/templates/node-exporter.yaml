apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-exporter
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/name: node-exporter}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {app.kubernetes.io/name: node-exporter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: node-exporter}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/proxy-config.yaml") . | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "9100"
    spec:
      automountServiceAccountToken: false
      priorityClassName: system-cluster-critical
      hostNetwork: true
      hostPID: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: node-exporter
          image: {{ .Values.images.exporter | quote }}
          imagePullPolicy: IfNotPresent
          args:
            - --web.listen-address=127.0.0.1:9100
            - --path.rootfs=/host
            - --path.procfs=/host/proc
            - --path.sysfs=/host/sys
            - --collector.filesystem.mount-points-exclude=^/(dev|proc|run|sys|var/lib/(containerd|containers|kubelet)/.+)($|/)
          readinessProbe:
            httpGet: {path: /, port: 9100}
          resources:
            requests: {cpu: 20m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
        {{- include "monitoring.proxy" (list . "metrics" 9100) | nindent 8 }}
      volumes:
        - {name: proxy, configMap: {name: monitoring-proxy}}
        - {name: host, hostPath: {path: /, type: Directory}}
