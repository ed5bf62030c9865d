# Where the API server lets a caller in who has not signed in. Anywhere else it answers 401, whatever RBAC grants.
apiVersion: waybill.dev/v1
kind: HostFile
metadata:
  name: /etc/kubernetes/apiserver/anonymous.yaml
  annotations: {waybill.dev/component: control-plane}
spec:
  roles: [control-plane]
  restarts: [kube-apiserver]
  data:
    apiVersion: apiserver.config.k8s.io/v1beta1
    kind: AuthenticationConfiguration
    anonymous:
      enabled: true
      conditions:
        - path: /healthz
        - path: /livez
        - path: /readyz
        # waybill-node compares a node's version with this one.
        - path: /version
        # kubeadm join finds the cluster's CA here.
        - path: /api/v1/namespaces/kube-public/configmaps/cluster-info
