//go:build e2e

package gitops

// requiredFlags holds, by program, the flags that `waybill gitops` tells its users to set. Every cluster has them.
var requiredFlags = map[string][]string{"kustomize-controller": fluxFlags, "helm-controller": fluxFlags}

var fluxFlags = []string{"--feature-gates=CancelHealthCheckOnNewRevision=true", "--requeue-dependency=5s", "--concurrent=20"}

// speedFlags only shorten the tests. The scenario that has a time limit runs without them.
var speedFlags = map[string][]string{
	"source-controller":    {"--concurrent=8"},
	"kustomize-controller": {"--requeue-dependency=1s"},
	"helm-controller":      {"--requeue-dependency=1s"},
	// Argo CD may see that a CRD has become healthy only when it next refreshes the Application.
	"argocd-application-controller": {"--app-resync=20", "--app-resync-jitter=0"},
}
