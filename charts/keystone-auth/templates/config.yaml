apiVersion: v1
kind: ConfigMap
metadata:
  name: keystone-auth
  namespace: {{ .Release.Namespace }}
data:
  haproxy.cfg: |
    {{- .Files.Get "files/haproxy.cfg" | trim | nindent 4 }}
  names.lua: |
    {{- .Files.Get "files/names.lua" | trim | nindent 4 }}
