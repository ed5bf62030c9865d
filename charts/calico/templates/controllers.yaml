apiVersion: apps/v1
kind: Deployment
metadata:
  name: calico-kube-controllers
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/name: calico-kube-controllers}
spec:
  # It elects no leader, so two must never run at once.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: calico-kube-controllers}
  template:
    metadata:
      labels: {app.kubernetes.io/name: calico-kube-controllers}
    spec:
      serviceAccountName: calico-kube-controllers
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: calico-kube-controllers
          image: {{ .Values.images.controllers | quote }}
          imagePullPolicy: IfNotPresent
          env:
            - {name: DATASTORE_TYPE, value: kubernetes}
            - {name: ENABLED_CONTROLLERS, value: node}
          livenessProbe:
            exec: {command: [/usr/bin/check-status, -l]}
            initialDelaySeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            exec: {command: [/usr/bin/check-status, -r]}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 30m, memory: 64Mi}
          # The probes read a file that it writes in its own root.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
{{- if regexMatch `^v3\.(2[0-7]\.|28\.[01]$)` .Values.labels.calico_tag }}
---
# Before v3.28.2 its metrics port serves a profiler too.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: calico-kube-controllers
  namespace: {{ .Release.Namespace }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: calico-kube-controllers}
  policyTypes: [Ingress]
{{- end }}
