// Package owner tells from a Kubernetes object's metadata which deployment tool manages it.
package owner

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// A Tool is a program that manages objects.
type Tool string

// The tools. Of never returns Waybill, because only an inventory can confirm that a release owns an object.
const (
	Flux    Tool = "Flux"
	ArgoCD  Tool = "Argo CD"
	Helm    Tool = "Helm"
	Waybill Tool = "Waybill"
)

const (
	kustomizationName      = "kustomize.toolkit.fluxcd.io/name"
	kustomizationNamespace = "kustomize.toolkit.fluxcd.io/namespace"
	helmReleaseName        = "helm.toolkit.fluxcd.io/name"
	helmReleaseNamespace   = "helm.toolkit.fluxcd.io/namespace"
	argoTrackingID         = "argocd.argoproj.io/tracking-id"
	argoInstance           = "argocd.argoproj.io/instance"
	helmName               = "meta.helm.sh/release-name"
	helmNamespace          = "meta.helm.sh/release-namespace"
	// Argo CD can track objects by this label, but most charts set it too.
	commonInstance = "app.kubernetes.io/instance"
)

// Metadata is the part of an object that shows its owner.
type Metadata struct {
	Labels, Annotations map[string]string
	// Managers names the object's field managers, if they are known.
	Managers []string
}

// An Owner is a Kustomization, a HelmRelease, an Application or a release. The zero value means none.
type Owner struct {
	Tool            Tool
	Namespace, Name string
}

// Of returns the owner of an object.
func Of(m Metadata) Owner {
	application, _, _ := strings.Cut(m.Annotations[argoTrackingID], ":")
	application = cmp.Or(application, m.Labels[argoInstance])
	if application == "" && (m.Managers == nil || slices.ContainsFunc(m.Managers, isArgoCD)) {
		application = m.Labels[commonInstance]
	}
	switch {
	case m.Labels[kustomizationName] != "":
		return Owner{Flux, m.Labels[kustomizationNamespace], m.Labels[kustomizationName]}
	case m.Labels[helmReleaseName] != "":
		return Owner{Flux, m.Labels[helmReleaseNamespace], m.Labels[helmReleaseName]}
	case application != "":
		return Owner{Tool: ArgoCD, Name: application}
	}
	return HelmRelease(m)
}

// HelmRelease returns the Helm release that an object belongs to, whether a person or Flux ran Helm.
func HelmRelease(m Metadata) Owner {
	if m.Annotations[helmName] == "" {
		return Owner{}
	}
	return Owner{Helm, m.Annotations[helmNamespace], m.Annotations[helmName]}
}

// Syncs reports whether the owner is a GitOps controller, which reverts changes that others make.
func (o Owner) Syncs() bool { return o.Tool == Flux || o.Tool == ArgoCD }

// String returns words such as "the Helm release default/shop".
func (o Owner) String() string {
	name := path.Join(o.Namespace, o.Name)
	switch o.Tool {
	case Helm:
		return "the Helm release " + name
	case Waybill:
		return "the release " + name
	default:
		return string(o.Tool) + " (" + name + ")"
	}
}

// IsOwnerKey reports whether a label's or annotation's only purpose is to name an object's owner.
func IsOwnerKey(key string) bool {
	switch key {
	case kustomizationName, kustomizationNamespace, helmReleaseName, helmReleaseNamespace,
		argoTrackingID, argoInstance, helmName, helmNamespace:
		return true
	}
	return false
}

// IsManager reports whether a field manager's name is that of Helm, Flux or Argo CD.
func IsManager(name string) bool {
	return name == "helm" || name == "helm-controller" || name == "kustomize-controller" || isArgoCD(name)
}

func isArgoCD(manager string) bool {
	return manager == "argocd-controller" || manager == "argocd-application-controller"
}
