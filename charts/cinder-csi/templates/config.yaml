apiVersion: v1
kind: ConfigMap
metadata:
  name: cinder-csi
  namespace: {{ .Release.Namespace }}
data:
  cloud.conf: |
    [Global]
    use-clouds = true
    clouds-file = /etc/openstack/clouds.yaml
    cloud = openstack
    {{- if .Values.labels.csi_cinder_availability_zone }}

    # Otherwise a volume's pods need a node in a Nova zone that is named as the Cinder zone.
    [BlockStorage]
    ignore-volume-az = true
    {{- end }}
