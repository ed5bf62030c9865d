apiVersion: apps/v1
kind: Deployment
metadata:
  name: openstack-ccm
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/name: openstack-ccm}
spec:
  replicas: 1
  # A node has room for one, since it listens on the host.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: openstack-ccm}
  template:
    metadata:
      labels: {app.kubernetes.io/name: openstack-ccm}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
    spec:
      serviceAccountName: openstack-ccm
      priorityClassName: system-cluster-critical
      # No node takes ordinary pods before this has seen it, so it cannot wait for the pod network or for DNS.
      hostNetwork: true
      dnsPolicy: Default
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
        - {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The controller initialises only Nodes with this taint, which a kubelet sets only when it registers. Those that
        # were there before have no instance type. This effect keeps no pod off a Node that the cloud does not know.
        - name: mark-existing-nodes
          image: {{ .Values.images.kubectl | quote }}
          imagePullPolicy: IfNotPresent
          command: [kubectl]
          args:
            - taint
            - nodes
            - --selector=!node.kubernetes.io/instance-type
            - --overwrite
            - node.cloudprovider.kubernetes.io/uninitialized=true:PreferNoSchedule
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: openstack-ccm
          image: {{ .Values.images.controller | quote }}
          imagePullPolicy: IfNotPresent
          command: [/bin/openstack-cloud-controller-manager]
          args:
            - --cloud-provider=openstack
            - --cloud-config=/etc/config/cloud.conf
            - --cluster-name=$(CLUSTER_ID)
            - --configure-cloud-routes=false
            - --use-service-account-credentials=false
            - --bind-address=127.0.0.1
            - --profiling=false
          env:
            - name: CLUSTER_ID
              valueFrom: {configMapKeyRef: {name: waybill-facts, key: cluster_id}}
            - {name: SSL_CERT_DIR, value: /etc/openstack}
          ports:
            - {name: https, containerPort: 10258}
          livenessProbe:
            httpGet: {scheme: HTTPS, host: 127.0.0.1, port: https, path: /healthz}
            initialDelaySeconds: 60
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/config, readOnly: true}
            - {name: credentials, mountPath: /etc/openstack, readOnly: true}
      volumes:
        - {name: config, configMap: {name: openstack-ccm}}
        - {name: credentials, secret: {secretName: openstack-credentials}}
