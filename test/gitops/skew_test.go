package gitops

import (
	"path/filepath"
	"testing"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/rollout"
)

func TestAddonsThatFollowKubernetesComeBetweenTheControlPlaneAndTheWorkers(t *testing.T) {
	r, repository := publish(t, filepath.Join("..", "..", "examples", "openstack.yaml"))
	options := cluster.GitOpsOptions{Rollout: new(rollout.NewDesired(repository, r.Bundle, ""))}
	wantOrder(t, waves(t, r, options), "DaemonSet/calico-node", "Deployment/coredns", "ConfigMap/waybill-rollout",
		"Deployment/openstack-ccm", "ConfigMap/waybill-rollout-addons")

	// Calico's controller cannot be scheduled until the cloud controller has untainted a node.
	options.FirstSync = true
	if got := waves(t, r, options); got["Deployment/openstack-ccm"] > got["DaemonSet/calico-node"] {
		t.Errorf("on a first sync, the cloud controller waits for Calico: %v", got)
	}

	for _, options.For = range []cluster.Controller{cluster.Flux, cluster.FluxHelm} {
		specs := kustomizations(t, generate(t, r, options))
		for _, c := range []struct {
			name, earlier string
			waits         bool
		}{
			{"openstack.nodes", "openstack-coredns", true},
			{"openstack.nodes", "openstack-openstack-ccm", false},
			{"openstack-openstack-ccm", "openstack.control-plane", true},
			{"openstack-openstack-ccm", "openstack-calico", false},
			{"openstack-coredns", "openstack.control-plane", false},
			{"openstack.addons-ready", "openstack-cinder-csi", true},
			{"openstack.addons-ready", "openstack.nodes", true},
		} {
			if before(specs, c.name)[c.earlier] != c.waits {
				t.Errorf("%s: want %+v", options.For, c)
			}
		}
	}
}
