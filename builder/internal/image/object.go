package image

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// fetchesChart reports whether an object makes a controller fetch a chart or manifests. A build cannot see the images in those.
func fetchesChart(o *object.Object) bool {
	switch id := o.ID(); id.Kind + "." + id.Group {
	case "HelmRelease.helm.toolkit.fluxcd.io", "HelmRelease.helm.fluxcd.io", "HelmChart.source.toolkit.fluxcd.io",
		"Application.argoproj.io", "ApplicationSet.argoproj.io",
		"HelmChart.helm.cattle.io", "Chart.helm.k0sproject.io", "HelmChartProxy.addons.cluster.x-k8s.io",
		"Release.helm.crossplane.io", "Release.helm.m.crossplane.io":
		return true
	}
	return false
}

// checkChart reports an object that fetches a chart. If the component allows that, the chart is recorded as left behind instead.
func (f *Found) checkChart(p *target) {
	switch o := p.object; {
	case !fetchesChart(o):
	case p.exceptions.Allows(release.RemoteChart, o.Kind(), o.Name()):
		f.leaveBehind("chart", o.String(), p)
	default:
		f.problems.Add(problem.Errorf(o.Origin, "%s makes a controller fetch a chart or manifests, which stay behind with their images", o).
			WithFix("name the chart under `components` in its place; if the site can fetch them, add %s",
				release.RemoteChart.Allow(o.Kind(), o.Name())))
	}
}

func (f *Found) groupsWithRole(roles ...string) []string {
	var names []string
	for _, group := range f.search.Groups {
		if slices.Contains(roles, group.Role) {
			names = append(names, group.Name)
		}
	}
	return names
}

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// groupsThatRun returns the groups onto which an object's pods may be scheduled.
func (f *Found) groupsThatRun(o *object.Object) []string {
	specs := object.PodSpecs(o.Node)
	if specs == nil {
		return f.groupsWithRole(release.Worker)
	}
	var roles []string
	for _, spec := range specs {
		if !needsControlPlane(spec) {
			roles = append(roles, release.Worker)
		}
		if slices.ContainsFunc(yamlfile.Items(yamlfile.Get(spec, "tolerations")), toleratesControlPlane) {
			roles = append(roles, release.ControlPlane)
		}
	}
	return f.groupsWithRole(roles...)
}

func needsControlPlane(spec *yaml.Node) bool {
	selector := yamlfile.Get(spec, "nodeSelector")
	required := yamlfile.Get(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
	terms := yamlfile.Items(yamlfile.Get(required, "nodeSelectorTerms"))
	allowsOthers := func(term *yaml.Node) bool {
		return !slices.ContainsFunc(yamlfile.Items(yamlfile.Get(term, "matchExpressions")), func(match *yaml.Node) bool {
			operator := yamlfile.GetText(match, "operator")
			values := yamlfile.Items(yamlfile.Get(match, "values"))
			return (yamlfile.GetText(match, "key") == controlPlaneLabel && (operator == "Exists" || operator == "In")) ||
				(operator == "In" && len(values) == 1 && isControlPlaneRole(yamlfile.GetText(match, "key"), values[0].Value))
		})
	}
	return yamlfile.Get(selector, controlPlaneLabel) != nil || isControlPlaneRole(roleLabel, yamlfile.GetText(selector, roleLabel)) ||
		(terms != nil && !slices.ContainsFunc(terms, allowsOthers))
}

const roleLabel = "magnum.openstack.org/role"

func isControlPlaneRole(key, value string) bool {
	return key == roleLabel && (value == release.ControlPlane || value == "master")
}

func toleratesControlPlane(toleration *yaml.Node) bool {
	key, effect := yamlfile.GetText(toleration, "key"), yamlfile.GetText(toleration, "effect")
	return (key == controlPlaneLabel || key == "") && (effect == "" || effect == "NoSchedule")
}
