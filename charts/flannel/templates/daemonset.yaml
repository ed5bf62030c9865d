{{- /* Under Canal, Calico is the CNI plugin and flannel only carries the traffic. */ -}}
{{- $cni := ne .Values.labels.network_driver "canal" -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: flannel
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/name: flannel}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: flannel}
  template:
    metadata:
      labels: {app.kubernetes.io/name: flannel}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
    spec:
      serviceAccountName: flannel
      priorityClassName: system-node-critical
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      {{- if $cni }}
      initContainers:
        - name: install-plugin
          image: {{ .Values.images.plugin | quote }}
          imagePullPolicy: IfNotPresent
          command: [cp, -f, /flannel, /host/opt/cni/bin/flannel]
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: cni-bin, mountPath: /host/opt/cni/bin}
        - name: install-cni
          image: {{ .Values.images.flannel | quote }}
          imagePullPolicy: IfNotPresent
          command: [sh, /etc/kube-flannel/install-cni.sh, /host, /etc/kube-flannel/cni-conf.json]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-flannel, readOnly: true}
            - {name: usr, mountPath: /host/usr, readOnly: true}
            - {name: cni-bin, mountPath: /host/opt/cni/bin}
            - {name: cni-conf, mountPath: /host/etc/cni/net.d}
      {{- end }}
      containers:
        - name: flannel
          image: {{ .Values.images.flannel | quote }}
          imagePullPolicy: IfNotPresent
          command: [/opt/bin/flanneld]
          args:
            - --kube-subnet-mgr
            - --ip-masq
            - --iface=$(NODE_IP)
            - --healthz-ip=127.0.0.1
            - --healthz-port=8471
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: 8471, path: /healthz}
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 5
          {{- /* The path is new in v0.28.9. A tag that is no version is taken to be older. */}}
          {{- $version := regexFind `^v?\d+\.\d+\.\d+` .Values.labels.flannel_tag }}
          {{- if semverCompare ">=0.28.9" (or $version "0.0.0") }}
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: 8471, path: /readyz}
            timeoutSeconds: 5
          {{- end }}
          resources:
            requests: {cpu: 100m, memory: 50Mi}
          securityContext:
            {{- if eq .Values.labels.flannel_backend "udp" }}
            privileged: true # for /dev/net/tun
            {{- else }}
            capabilities: {add: [NET_ADMIN, NET_RAW]}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-flannel, readOnly: true}
            - {name: run, mountPath: /run/flannel}
            - {name: xtables-lock, mountPath: /run/xtables.lock}
      volumes:
        - {name: config, configMap: {name: flannel}}
        - {name: run, hostPath: {path: /run/flannel, type: DirectoryOrCreate}}
        - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
        {{- if $cni }}
        - {name: usr, hostPath: {path: /usr, type: Directory}}
        - {name: cni-bin, hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}}
        - {name: cni-conf, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}
        {{- end }}
