{{/*
Prometheus and node-exporter serve a profiler beside their metrics, and have no switch for it. So each
listens on loopback, and this container passes on all else from the same port of the pod's address.
It takes the chart's context, the port's name and its number.
*/}}
{{- define "monitoring.proxy" -}}
{{- $root := index . 0 -}}
- name: proxy
  image: {{ $root.Values.images.proxy | quote }}
  imagePullPolicy: IfNotPresent
  command: [haproxy, -db, -f, /etc/haproxy/haproxy.cfg]
  env:
    - name: POD_IP
      valueFrom: {fieldRef: {fieldPath: status.podIP}}
    - {name: PORT, value: {{ index . 2 | quote }}}
  ports:
    - {name: {{ index . 1 }}, containerPort: {{ index . 2 }}}
  resources:
    requests: {cpu: 5m, memory: 16Mi}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  volumeMounts:
    - {name: proxy, mountPath: /etc/haproxy, readOnly: true}
{{- end }}
