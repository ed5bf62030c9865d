package cluster

import (
	"cmp"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster/internal/gitops"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/rollout"
)

// A Controller is what syncs a release.
type Controller string

const (
	// Flux syncs the bundle, with a Kustomization for each component.
	Flux Controller = "flux"
	// FluxHelm installs the release's chart as one HelmRelease.
	FluxHelm Controller = "flux-helm"
	// ArgoCD syncs the bundle, with an Application for each component.
	ArgoCD Controller = "argocd"
)

// GitOpsOptions configures GitOps. For and Repository are required.
type GitOpsOptions struct {
	Site
	For Controller
	// Repository is the bundle's, as the cluster reaches it: oci://HOST/PREFIX/NAME-bundle. The chart is beside it.
	Repository string
	// PlainHTTP says that the registry has no TLS.
	PlainHTTP bool
	// Namespace is the controller's. The default is flux-system or argocd.
	Namespace string
	// Project is Argo CD's. The default is "default".
	Project string
	// PullSecret and CASecret name Secrets in Namespace, with the registry's credentials and its authority.
	PullSecret, CASecret string
	// Keys holds public keys as PEM. Flux verifies the release with any one of them.
	Keys []string
	// Issuer and Subject are patterns for the keyless signer that Flux accepts where there are no Keys.
	Issuer, Subject string
	// NoFacts leaves the facts to something else.
	NoFacts bool
	// Secrets are the site's generated Secrets. Only the certificates that objects need, such as a webhook's caBundle, are printed.
	Secrets []corev1.Secret
	// Rollout, if set, is printed too, so that the nodes follow.
	Rollout *rollout.Desired
	// Notify, if set, is told of each warning.
	Notify func(message string)
}

// GitOps returns, as YAML, the objects that make a controller sync a release by its digest.
func GitOps(b *bundle.Bundle, options GitOpsOptions) ([]byte, error) {
	sync, err := options.sync(b)
	if err != nil {
		return nil, err
	}
	if options.Secrets != nil {
		if sync.Certificates, err = plan.NewCertificates(b, options.Secrets); err != nil {
			return nil, err
		}
	}
	problems := append(options.check(sync), options.checkSecrets(sync)...)
	if !options.NoFacts {
		var found problem.List
		sync.Facts, found = plan.AssignFacts(b, sync.Steps, options.Facts)
		problems.Add(append(found, sync.Facts.Missing(b, nil)...)...)
	}
	if problems.Failed() {
		return nil, problems
	}
	for _, warning := range problems {
		if options.Notify != nil {
			options.Notify(warning.String())
		}
	}
	switch options.For {
	case Flux:
		return sync.Flux()
	case FluxHelm:
		return sync.FluxHelm()
	case ArgoCD:
		return sync.ArgoCD()
	}
	return nil, problem.BadInputf("%q is not flux, flux-helm or argocd", options.For)
}

func (o GitOpsOptions) sync(b *bundle.Bundle) (*gitops.Sync, error) {
	steps, err := plan.Steps(b)
	if err != nil {
		return nil, err
	}
	site, err := plan.NewSite(b, o.ImagePrefix, o.ImagePullSecrets)
	if err != nil {
		return nil, err
	}
	repository, err := plan.CleanPrefix(o.Repository)
	if err != nil {
		return nil, problem.WithHints(err, problem.Hint{To: "correct the registry", Use: "MirroredTo", Value: "oci://HOST/PREFIX"})
	}
	namespace := "flux-system"
	if o.For == ArgoCD {
		namespace = "argocd"
	}
	sync := &gitops.Sync{
		Bundle: b, Steps: steps, Site: site, Namespace: cmp.Or(o.Namespace, namespace), Project: cmp.Or(o.Project, "default"),
		BundleURL: "oci://" + repository, ChartURL: "oci://" + path.Join(path.Dir(repository), b.Name), Insecure: o.PlainHTTP,
		PullSecret: o.PullSecret, CASecret: o.CASecret, Keys: o.Keys, Issuer: o.Issuer, Subject: o.Subject,
	}
	if o.Rollout != nil {
		sync.Rollout, err = o.Rollout.Object()
	}
	return sync, err
}

func (o GitOpsOptions) check(sync *gitops.Sync) problem.List {
	var problems problem.List
	for _, name := range []struct {
		flag, value string
		check       func(string) []string
	}{
		{"--namespace", o.Namespace, validation.IsDNS1123Label},
		{"--project", o.Project, validation.IsDNS1123Subdomain},
		{"--pull-secret", o.PullSecret, validation.IsDNS1123Subdomain},
		{"--ca-secret", o.CASecret, validation.IsDNS1123Subdomain},
	} {
		if name.value != "" && name.check(name.value) != nil {
			problems.Add(problem.Errorf(name.flag, "it is not the name of a Kubernetes object").WithFix("give only the name, in lower-case letters, digits and dashes"))
		}
	}
	if o.For != ArgoCD {
		if o.Project != "" {
			problems.Add(problem.Errorf("--project", "only Argo CD has projects").WithFix("leave it out"))
		}
		if len(o.Keys) > 0 && o.Issuer != "" {
			problems.Add(problem.Warnf("--key", "Flux takes keys or an identity, and is given only the keys"))
		}
		return problems
	}
	if len(o.Keys) > 0 || o.Issuer != "" {
		problems.Add(problem.Warnf("--for argocd", "Argo CD verifies no signature, so the check that was made now is the only one; the digest is pinned"))
	}
	if o.PullSecret != "" {
		fields := "type: oci, url: " + sync.BundleURL + ", username and password"
		if o.PlainHTTP {
			fields = `insecureOCIForceHttp: "true", ` + fields
		}
		problems.Add(problem.Warnf("--pull-secret", "Argo CD finds credentials by URL, not by name").
			WithFix("give %s/%s the label argocd.argoproj.io/secret-type=repository, and %s", sync.Namespace, o.PullSecret, fields))
	}
	if o.CASecret != "" {
		problems.Add(problem.Errorf("--ca-secret", "Argo CD takes no authority from a Secret").WithFix("put it in the ConfigMap argocd-tls-certs-cm, under the registry's host"))
	}
	return problems
}
