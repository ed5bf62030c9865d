package catalogue_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/objects"
)

func TestCloudProviderMeansExternal(t *testing.T) {
	for _, label := range []string{"cloud_provider_enabled=true", "volume_driver=cinder"} {
		wantFlags(t, workerNode(t, label), "kubelet", "--cloud-provider=external")
		wantFlags(t, controlPlaneNode(t, label), "kube-controller-manager", "--cloud-provider=external")
	}
	wantInNoFile(t, controlPlaneNode(t), "--cloud-provider")
}

func TestCloudControllerStartsBeforeAnyNodeIsInitialised(t *testing.T) {
	pod := addons(t, "cloud_provider_enabled=true").Workload("openstack-ccm").Pod()
	wantEqual(t, "host network", pod.HostNetwork, true)
	wantEqual(t, "DNS", pod.DNSPolicy, corev1.DNSDefault)
	for _, taint := range []string{"node.cloudprovider.kubernetes.io/uninitialized", "node.kubernetes.io/not-ready"} {
		wantEqual(t, taint, tolerates(pod, taint), true)
	}
}

func TestAddonsBuildWithoutOurControlPlane(t *testing.T) {
	for _, labels := range objects.EveryAddon("control_plane_enabled=false") {
		wantFlags(t, controlPlaneNode(t, labels...), "kubelet", "--cloud-provider=external")
	}
}

func TestCinderKeepsCredentialsOffTheNodesWhereItCan(t *testing.T) {
	for tag, want := range map[string]bool{"v1.31.4": true, "v1.32.0": false} {
		volumes := addons(t, "volume_driver=cinder", "cinder_csi_plugin_tag="+tag).Workload("cinder-csi-node").Pod().Volumes
		wantEqual(t, tag, slices.ContainsFunc(volumes, func(v corev1.Volume) bool { return v.Secret != nil }), want)
	}
}

// These programs let a variable replace a key of their configuration, but only a key that is there.
func TestFactsHaveTheirKeysInTheConfiguration(t *testing.T) {
	set := addons(t, withDraino, withHealer, "ingress_controller=octavia")
	for _, name := range []string{"magnum-auto-healer", "octavia-ingress"} {
		config := set.Config(name, "config.yaml")
		for _, variable := range set.Workload(name).Pod().Containers[0].Env {
			if variable.ValueFrom != nil {
				steps := strings.Split(strings.ToLower(variable.Name), ".")
				wantText(t, config, "\n"+steps[0]+":", steps[len(steps)-1]+`: ""`)
			}
		}
	}
}

func TestKeystoneSignInReachesOnlyTheAPIServer(t *testing.T) {
	const label, path = "keystone_auth_enabled=true", "/etc/kubernetes/apiserver/keystone-webhook.yaml"
	node := controlPlaneNode(t, label)
	wantFlags(t, node, "kube-apiserver", "--authentication-token-webhook-config-file="+path)
	wantText(t, node.Text(path), "https://127.0.0.1:10443/webhook", "certificate-authority:")
	set := addons(t, label)
	webhook := strings.TrimPrefix(set.Workload("keystone-auth").Pod().Containers[0].Args[0], "--listen=")
	wantText(t, set.Config("keystone-auth", "haproxy.cfg"), "bind 127.0.0.1:10443 ssl", "lua.qualify", "server webhook "+webhook)
	wantInNoFile(t, workerNode(t, label), "keystone")
}

func TestDexJoinsItsLabelsWithTheOperatorsConnectors(t *testing.T) {
	const client = `k8s: "{{ $HOME }}" #1`
	set := addons(t, "dex_enabled=true", "oidc_issuer_url=https://dex.example.com:32000", "oidc_client_id="+client)
	dir := t.TempDir()
	for name, content := range map[string]string{
		"config.yaml":     set.Config("dex", "config.yaml"),
		"connectors.yaml": "---\r\nconnectors:\r\n- type: ldap",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	command := set.Workload("dex").Pod().Containers[0].Command
	script := strings.NewReplacer("/etc/dex/config/", "", "/etc/dex/connectors/", "", "/tmp/", "joined-", "dex serve",
		"cat").Replace(command[2])
	cmd := exec.CommandContext(t.Context(), command[0], command[1], script)
	cmd.Dir = dir
	joined, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	var config struct {
		Issuer        string
		StaticClients []struct{ ID string }
		Connectors    []struct{ Type string }
	}
	if err := yaml.Unmarshal(joined, &config); err != nil || len(config.StaticClients) != 1 || len(config.Connectors) != 1 {
		t.Fatalf("%v in:\n%s", err, joined)
	}
	wantEqual(t, "Dex's settings", []string{config.Issuer, config.StaticClients[0].ID, config.Connectors[0].Type},
		[]string{"https://dex.example.com:32000", client, "ldap"})
}

func TestGrafanasPasswordReachesNoFile(t *testing.T) {
	labels := []string{"monitoring_enabled=true", "grafana_admin_passwd=hunter2"}
	for name, content := range built.Labels(t, labels...).Files() {
		if strings.Contains(string(content), "hunter2") {
			t.Errorf("%s holds it", name)
		}
	}
	wantText(t, buildWarnings(t, labels...), "grafana-admin")
}

func TestMagnumsOlderSwitchTurnsMonitoringOn(t *testing.T) {
	dashboard := addons(t, "prometheus_monitoring=true").Config("grafana", "cluster.json")
	wantEqual(t, "its dashboard is JSON", json.Valid([]byte(dashboard)), true)
}

func TestAutoscalerTakesItsLimitsFromLabelsOrFromMagnum(t *testing.T) {
	for labels, want := range map[string]string{
		"auto_scaling_enabled=true":                                   "--node-group-auto-discovery=magnum:role=worker",
		"auto_scaling_enabled=true min_node_count=2 max_node_count=9": "--nodes=2:9:default-worker",
	} {
		args := addons(t, strings.Fields(labels)...).Workload("cluster-autoscaler").Pod().Containers[0].Args
		wantEqual(t, labels, args[len(args)-1], want)
	}
}

func TestCindersZoneDoesNotBindPodsToANovaZone(t *testing.T) {
	const setting = "[BlockStorage]\nignore-volume-az = true"
	wantText(t, addons(t, "volume_driver=cinder", "csi_cinder_availability_zone=ceph").Config("cinder-csi", "cloud.conf"), setting)
	wantEqual(t, "it is set with no zone",
		strings.Contains(addons(t, "volume_driver=cinder").Config("cinder-csi", "cloud.conf"), setting), false)
}
