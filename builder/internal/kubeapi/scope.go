package kubeapi

import (
	"slices"
	"strings"
)

// IsClusterScoped reports whether objects of a kind are known to have no namespace.
//
// A name that starts with Cluster proves nothing: CloudNativePG's Cluster and Cluster API's ClusterClass are namespaced.
// For an unknown kind, a namespace is the safe guess. The API server drops one from a cluster-scoped
// object, whereas Flux refuses a namespaced object without one, and Helm and Argo CD put it into theirs.
func IsClusterScoped(group, kind string) bool {
	if IsBuiltinGroup(group) || strings.HasSuffix(group, ".k8s.io") {
		return slices.Contains([]string{
			"APIService", "CertificateSigningRequest", "ClusterNetworkPolicy", "ClusterRole", "ClusterRoleBinding", "ClusterTrustBundle",
			"CSIDriver", "CSINode", "CustomResourceDefinition", "DeviceClass",
			"DeviceTaintRule", "FlowSchema", "GatewayClass", "IngressClass", "IPAddress", "MutatingAdmissionPolicy",
			"MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration", "Namespace", "Node", "PersistentVolume",
			"PriorityClass", "PriorityLevelConfiguration", "ResourceSlice", "RuntimeClass", "ServiceCIDR", "StorageClass",
			"StorageVersionMigration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
			"ValidatingWebhookConfiguration", "VolumeAttachment", "VolumeAttributesClass", "VolumeSnapshotClass", "VolumeSnapshotContent",
		}, kind)
	}
	return slices.Contains(wellKnownClusterKinds(group), kind)
}

// wellKnownClusterKinds returns the cluster-wide counterparts of namespaced kinds that charts often ship without their CRDs.
func wellKnownClusterKinds(group string) []string {
	switch group {
	case "argoproj.io":
		return []string{"ClusterAnalysisTemplate", "ClusterWorkflowTemplate"}
	case "cert-manager.io":
		return []string{"ClusterIssuer"}
	case "crd.projectcalico.org", "projectcalico.org":
		return []string{"ClusterInformation"}
	case "external-secrets.io":
		return []string{"ClusterExternalSecret", "ClusterPushSecret", "ClusterSecretStore"}
	case "generators.external-secrets.io":
		return []string{"ClusterGenerator"}
	case "keda.sh":
		return []string{"ClusterTriggerAuthentication"}
	case "kueue.x-k8s.io":
		return []string{"ClusterQueue"}
	case "kyverno.io":
		return []string{"ClusterCleanupPolicy", "ClusterPolicy"}
	case "monitoring.googleapis.com":
		return []string{"ClusterPodMonitoring", "ClusterRules"}
	case "nvidia.com":
		return []string{"ClusterPolicy"}
	case "policy.sigstore.dev":
		return []string{"ClusterImagePolicy"}
	case "postgresql.cnpg.io":
		return []string{"ClusterImageCatalog"}
	case "triggers.tekton.dev":
		return []string{"ClusterInterceptor", "ClusterTriggerBinding"}
	}
	return nil
}
