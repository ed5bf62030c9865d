apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-problem-detector
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/name: node-problem-detector}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {app.kubernetes.io/name: node-problem-detector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: node-problem-detector}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "20257"
    spec:
      serviceAccountName: node-problem-detector
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      containers:
        - name: node-problem-detector
          image: {{ .Values.images.detector | quote }}
          imagePullPolicy: IfNotPresent
          command: [/node-problem-detector]
          args:
            - --config.system-log-monitor=/etc/node-problem-detector/kernel.json
            - --logtostderr
            # Its other port serves a profiler too, and stays on loopback.
            - --prometheus-address=0.0.0.0
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: metrics, containerPort: 20257}
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
          resources:
            requests: {cpu: 10m, memory: 48Mi}
            limits: {memory: 128Mi}
          securityContext:
            privileged: true # no capability opens /dev/kmsg
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/node-problem-detector, readOnly: true}
            - {name: kmsg, mountPath: /dev/kmsg, readOnly: true}
      volumes:
        - {name: config, configMap: {name: node-problem-detector}}
        - {name: kmsg, hostPath: {path: /dev/kmsg, type: CharDevice}}
