# The kinds that are known to have no namespace, by API group.

# Those of the built-in groups, and of any group under k8s.io.
"":
  [APIService, CertificateSigningRequest, ClusterNetworkPolicy, ClusterRole, ClusterRoleBinding, ClusterTrustBundle, CSIDriver,
   CSINode, CustomResourceDefinition, DeviceClass, DeviceTaintRule, FlowSchema, GatewayClass, IngressClass, IPAddress,
   MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding, MutatingWebhookConfiguration, Namespace, Node, PersistentVolume,
   PriorityClass, PriorityLevelConfiguration, ResourceSlice, RuntimeClass, ServiceCIDR, StorageClass, StorageVersionMigration,
   ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding, ValidatingWebhookConfiguration, VolumeAttachment,
   VolumeAttributesClass, VolumeSnapshotClass, VolumeSnapshotContent]

# The cluster-wide counterparts of namespaced kinds that charts often ship without their CRDs.
argoproj.io: [ClusterAnalysisTemplate, ClusterWorkflowTemplate]
cert-manager.io: [ClusterIssuer]
crd.projectcalico.org: [ClusterInformation]
external-secrets.io: [ClusterExternalSecret, ClusterPushSecret, ClusterSecretStore]
generators.external-secrets.io: [ClusterGenerator]
keda.sh: [ClusterTriggerAuthentication]
kueue.x-k8s.io: [ClusterQueue]
kyverno.io: [ClusterCleanupPolicy, ClusterPolicy]
monitoring.googleapis.com: [ClusterPodMonitoring, ClusterRules]
nvidia.com: [ClusterPolicy]
policy.sigstore.dev: [ClusterImagePolicy]
postgresql.cnpg.io: [ClusterImageCatalog]
projectcalico.org: [ClusterInformation]
triggers.tekton.dev: [ClusterInterceptor, ClusterTriggerBinding]
