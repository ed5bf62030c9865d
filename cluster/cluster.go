// Package cluster installs a release's Kubernetes objects on a cluster. [Apply] does so directly. [GitOps] returns the objects that make
// Flux or Argo CD do so.
package cluster

// A Site holds the settings that differ between the clusters on which a release is installed.
type Site struct {
	// Facts are named values that the release's pods read. They are written to the ConfigMap bundle.FactsConfigMap, in each namespace
	// that needs them.
	Facts map[string]string
	// ImagePrefix is the registry and path that the release was mirrored to. If it is set, pods pull the same digests from there.
	ImagePrefix string
	// ImagePullSecrets names Secrets to add to every pod.
	ImagePullSecrets []string
}
