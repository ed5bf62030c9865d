{{- $labels := .Values.labels -}}
{{- /* The log and compaction need room beyond the samples that are kept. */ -}}
{{- $size := printf "%dGi" (add (div (mul $labels.monitoring_retention_size 5) 4) 1) -}}
{{- $config := include (print .Template.BasePath "/prometheus-config.yaml") . -}}
{{- $proxyConfig := include (print .Template.BasePath "/proxy-config.yaml") . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: prometheus
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/name: prometheus}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: prometheus}
  template:
    metadata:
      labels: {app.kubernetes.io/name: prometheus}
      annotations:
        checksum/config: {{ print $config $proxyConfig | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      serviceAccountName: prometheus
      terminationGracePeriodSeconds: 300
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 65534
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: prometheus
          image: {{ .Values.images.prometheus | quote }}
          imagePullPolicy: IfNotPresent
          args:
            - --config.file=/etc/prometheus/prometheus.yml
            - --storage.tsdb.path=/prometheus
            - --storage.tsdb.retention.time={{ int $labels.monitoring_retention_days }}d
            - --storage.tsdb.retention.size={{ int $labels.monitoring_retention_size }}GB
            - --web.listen-address=127.0.0.1:9090
          livenessProbe:
            httpGet: {path: /-/healthy, port: 9090}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /-/ready, port: 9090}
          resources:
            requests: {cpu: 200m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/prometheus, readOnly: true}
            - {name: data, mountPath: /prometheus}
        {{- include "monitoring.proxy" (list . "http" 9090) | nindent 8 }}
      volumes:
        - {name: proxy, configMap: {name: monitoring-proxy}}
        - {name: config, configMap: {name: prometheus}}
        {{- if $labels.monitoring_storage_class_name }}
        - {name: data, persistentVolumeClaim: {claimName: prometheus-{{ $labels.monitoring_storage_class_name }}}}
        {{- else }}
        - {name: data, emptyDir: {sizeLimit: {{ $size }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: prometheus
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/name: prometheus}
spec:
  selector: {app.kubernetes.io/name: prometheus}
  ports:
    - {name: http, port: 9090, targetPort: http}
{{- with $labels.monitoring_storage_class_name }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  # A claim's class cannot change, so another class is another claim.
  name: prometheus-{{ . }}
  namespace: {{ $.Release.Namespace }}
spec:
  storageClassName: {{ quote . }}
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ $size }}}
{{- end }}
