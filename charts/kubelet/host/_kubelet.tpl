{{/* Not empty on a node that joins by token. A control-plane node never does: it starts before there are tokens. */}}
{{- define "kubelet.joinsByToken" -}}
{{- if and (eq .Values.labels.worker_credentials "token") (eq .Values.node.role "worker") }}true{{ end -}}
{{- end }}

{{/* The values that the kubelet gets for a flag, one a line. It takes a dict of root and name, a pattern such as node[-_]ip. */}}
{{- define "kubelet.flagValues" -}}
{{- $follows := false -}}
{{- range .root.Values.flags.kubelet -}}
  {{- if $follows }}{{ println . }}
  {{- else if regexMatch (printf "^--%s=" $.name) . }}{{ println (splitn "=" 2 .)._1 }}
  {{- end -}}
  {{- $follows = regexMatch (printf "^--%s$" $.name) . -}}
{{- end -}}
{{- end }}
