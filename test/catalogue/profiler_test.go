package catalogue_test

import (
	"slices"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/waybill-dev/waybill/test/internal/objects"
)

func TestDetectorKeepsItsProfilerOnLoopback(t *testing.T) {
	detector := addons(t).Workload("node-problem-detector").Pod().Containers[0]
	wantEqual(t, "it has --address",
		slices.ContainsFunc(detector.Args, func(arg string) bool { return strings.HasPrefix(arg, "--address") }), false)
	wantEqual(t, "the probe's port", detector.ReadinessProbe.HTTPGet.Port.String(), "metrics")
}

func TestMonitoringIsReachedOnlyThroughItsProxy(t *testing.T) {
	set := addons(t, "monitoring_enabled=true")
	wantText(t, set.Config("monitoring-proxy", "haproxy.cfg"), "http-request deny", "/debug/pprof")
	for name, port := range map[string]string{"prometheus": "9090", "node-exporter": "9100"} {
		containers := set.Workload(name).Pod().Containers
		wantText(t, strings.Join(containers[0].Args, " "), "--web.listen-address=127.0.0.1:"+port)
		wantEqual(t, name+"'s proxy", environment(containers[1])["PORT"], port)
	}
}

func TestOldCalicosProfilerIsClosedByPolicy(t *testing.T) {
	for tag, want := range map[string]int{"v3.26.5": 1, "v3.28.1": 1, "v3.28.2": 0, "v3.28.10": 0} {
		set := addons(t, "network_driver=calico", "calico_tag="+tag)
		wantEqual(t, tag, len(objects.All[networkingv1.NetworkPolicy](set, "NetworkPolicy")), want)
	}
}

func TestKubernetesProgramsServeNoProfiler(t *testing.T) {
	node := controlPlaneNode(t)
	wantEqual(t, "the kubelet's", kubeletConfig(node).EnableProfilingHandler, new(false))
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		wantFlags(t, node, program, "--profiling=false")
	}
	controller := addons(t, "cloud_provider_enabled=true").Workload("openstack-ccm").Pod().Containers[0]
	wantText(t, strings.Join(controller.Args, " "), "--profiling=false")
}
