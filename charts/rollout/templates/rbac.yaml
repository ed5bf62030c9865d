{{- define "rollout.nodes" -}}
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:nodes
{{- end -}}

# The Node authoriser already lets a node change its own Node, read its own Lease, evict its own pods and record Events.
# The names and the namespace are fixed: agents look for them there.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: waybill:rollout
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [waybill-rollout]
    verbs: [list, watch]
  # With a name, create allows only a server-side apply of that name.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [waybill-rollout-slots]
    verbs: [get, list, watch, create, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: waybill:rollout
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: waybill:rollout
{{ include "rollout.nodes" . }}
---
# Any node may be one of the three that hand out slots, and those read every node's report.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: waybill:rollout
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: waybill:rollout
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: waybill:rollout
{{ include "rollout.nodes" . }}
