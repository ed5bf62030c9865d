package image

import (
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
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
