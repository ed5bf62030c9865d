apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: keystone-auth
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/name: keystone-auth}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: keystone-auth}
  template:
    metadata:
      labels: {app.kubernetes.io/name: keystone-auth}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      priorityClassName: system-cluster-critical
      # Each API server calls the webhook on its own loopback.
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
              # A kubelet cannot give itself the label above.
              - matchExpressions:
                  - {key: magnum.openstack.org/role, operator: In, values: [master]}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: keystone-auth
          image: {{ .Values.images.webhook | quote }}
          imagePullPolicy: IfNotPresent
          command: [/bin/k8s-keystone-auth]
          args:
            - --listen=127.0.0.1:10444
            - --tls-cert-file=/etc/keystone-auth/tls.crt
            - --tls-private-key-file=/etc/keystone-auth/tls.key
            - --keystone-url=$(AUTH_URL)
          env:
            - name: AUTH_URL
              valueFrom: {configMapKeyRef: {name: waybill-facts, key: openstack_auth_url}}
            - {name: SSL_CERT_DIR, value: /etc/keystone-auth}
          readinessProbe:
            tcpSocket: {host: 127.0.0.1, port: 10444}
            periodSeconds: 30
          resources:
            requests: {cpu: 20m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/keystone-auth, readOnly: true}
        # The API server calls this, which keeps Keystone's names apart from the cluster's own.
        - name: proxy
          image: {{ .Values.images.proxy | quote }}
          imagePullPolicy: IfNotPresent
          command: [haproxy, -db, -f, /etc/haproxy/haproxy.cfg]
          readinessProbe:
            tcpSocket: {host: 127.0.0.1, port: 10443}
            periodSeconds: 30
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/haproxy, readOnly: true}
            - {name: tls, mountPath: /etc/keystone-auth, readOnly: true}
      volumes:
        - {name: config, configMap: {name: keystone-auth}}
        - {name: tls, secret: {secretName: keystone-auth-tls}}
