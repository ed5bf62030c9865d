//go:build e2e

package gitops

// requiredFlags holds, by program, the flags that `waybill gitops` tells its users to set. Every cluster has them.
var requiredFlags = map[string][]string{
	"source-controller":             {},
	"kustomize-controller":          {},
	"helm-controller":               {},
	"argocd-application-controller": {},
	"argocd-repo-server":            {},
}

// requiredArgoCDSettings is the data of the ConfigMap argocd-cm that `waybill gitops` tells its users to set.
var requiredArgoCDSettings = map[string]string{}

// speedFlags only shorten the tests. The scenario that has a time limit runs without them.
var speedFlags = map[string][]string{
	"source-controller":    {"--concurrent=8"},
	"kustomize-controller": {"--concurrent=20", "--requeue-dependency=1s"},
	"helm-controller":      {"--concurrent=20", "--requeue-dependency=1s"},
	// Argo CD may see that a CRD has become healthy only when it next refreshes the Application.
	"argocd-application-controller": {"--app-resync=20", "--app-resync-jitter=0"},
}
