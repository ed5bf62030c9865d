package labels

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/test/internal/built"
)

// magnumNames are the labels and template fields that Magnum's Heat driver and its two Cluster API drivers read or once read.
const magnumNames = `
admission_control_list api_master_lb_allowed_cidrs api_server_cert_sans api_server_floating_ip api_server_tls_cipher_suites
apiserver_port audit_log_enabled audit_log_max_age audit_log_max_backup audit_log_max_size auto_healing_controller
auto_healing_enabled auto_scaling_enabled autoscaler_tag availability_zone boot_volume_availability_zone boot_volume_size
boot_volume_type calico_ipv4pool calico_ipv4pool_ipip calico_kube_controllers_tag calico_tag capi_helm_chart_version
cert_manager_api cgroup_driver cilium_hubble_ui_enabled cilium_ipv4pool cilium_tag cinder_csi_enabled cinder_csi_plugin_tag
cloud_provider_enabled cloud_provider_tag cluster_basic_auth_secret cluster_distro cluster_root_domain_name coe
container_infra_prefix container_runtime containerd_tarball_sha256 containerd_tarball_url containerd_version
control_plane_availability_zones coredns_tag csi_attacher_tag csi_cinder_allow_volume_expansion csi_cinder_availability_zone
csi_cinder_fstype csi_cinder_reclaim_policy csi_cinder_volume_binding_mode csi_liveness_probe_tag csi_node_driver_registrar_tag
csi_provisioner_tag csi_resizer_tag csi_snapshotter_tag different_failure_domain dns_cluster_domain dns_nameserver
docker_storage_driver docker_volume_size docker_volume_type draino_tag driver etcd_blockdevice_size etcd_blockdevice_type
etcd_blockdevice_volume_az etcd_blockdevice_volume_type etcd_tag etcd_volume_size etcd_volume_type external_network_id
extra_network_name extra_network_names fixed_network fixed_subnet fixed_subnet_cidr flannel_backend flannel_cni_tag
flannel_network_cidr flannel_network_subnetlen flannel_tag flavor_id floating_ip_enabled grafana_admin_passwd grafana_tag
heapster_enabled heat_container_agent_tag helm_client_sha256 helm_client_tag helm_client_url http_proxy https_proxy
hyperkube_prefix image_id influx_grafana_dashboard_enabled ingress_controller ingress_controller_role insecure_registry
k8s_keystone_auth_tag keypair_id keystone_auth_enabled kube_dashboard_enabled kube_dashboard_version kube_image_digest kube_tag
kubeapi_options kubecontroller_options kubelet_options kubelet_tls_cipher_suites kubeproxy_options kubescheduler_options
magnum_auto_healer_tag manila_csi_enabled manila_csi_plugin_tag manila_csi_share_network_id master_flavor_id
master_lb_allowed_cidrs master_lb_enabled master_lb_floating_ip_enabled max_node_count metrics_scraper_tag
metrics_server_chart_tag metrics_server_enabled min_node_count monitoring_enabled monitoring_ingress_enabled
monitoring_interval_seconds monitoring_retention_days monitoring_retention_size monitoring_storage_class_name network_driver
nginx_ingress_controller_chart_tag nginx_ingress_controller_tag no_proxy node_problem_detector_tag npd_enabled
octavia_ingress_controller_tag octavia_lb_algorithm octavia_lb_healthcheck octavia_provider oidc_client_id oidc_groups_claim
oidc_groups_prefix oidc_issuer_url oidc_username_claim oidc_username_prefix ostree_commit ostree_remote
prometheus_adapter_chart_tag prometheus_adapter_configmap prometheus_adapter_enabled prometheus_monitoring
prometheus_operator_chart_tag prometheus_tag registry_enabled selinux_mode server_group_policies server_type
service_cluster_ip_range system_pods_initial_delay system_pods_timeout tiller_enabled tiller_tag tls_disabled
traefik_ingress_controller_tag use_podman volume_driver`

func TestEveryLabelOfMagnumHasAStatus(t *testing.T) {
	t.Parallel()
	statuses := map[string]string{}
	for _, d := range must(shared.Catalogue())(t) {
		statuses[d.Name] = d.Status
		if needsWayOut := d.Status == "retired" || d.Status == "not-built-in"; d.Description == "" || needsWayOut != (d.Instead != "") {
			t.Errorf("%s is not explained: %+v", d.Name, d)
		}
	}
	for name := range strings.FieldsSeq(magnumNames) {
		if statuses[name] == "" {
			t.Errorf("%s is not in the catalogue", name)
		}
		delete(statuses, name)
	}
	for name, status := range statuses {
		if status != "used" {
			t.Errorf("%s is %s, but is no label of Magnum's", name, status)
		}
	}
}

func TestStatuses(t *testing.T) {
	t.Parallel()
	const text = "kube_tag=v1.34.3,calico_tag=v3.30.7,master_lb_floating_ip_enabled=Yes,heapster_enabled=on,manila_csi_enabled=1," +
		"ingress_controller=nginx,auto_heeling_enabled=true,site_enabled=true,npd_enabled=perhaps"
	labels, problems := shared.Labels(stdin(text))
	var table strings.Builder
	for _, l := range labels {
		table.WriteString(strings.Join([]string{l.Name, l.Value, l.Status, l.Detail}, "|") + "\n")
	}
	says(t, table.String(),
		"flannel_backend|vxlan|used|by flannel\n", "calico_tag|v3.30.7|unused|calico is on only when",
		"master_lb_floating_ip_enabled|true|infrastructure-only|",
		"heapster_enabled|true|retired|use metrics_server_enabled", "manila_csi_enabled|true|not-built-in|",
		"ingress_controller|nginx|not-built-in|",
		"auto_heeling_enabled|true|unknown|did you mean auto_healing_enabled?", "site_enabled|true|unknown|no component declares it",
		"npd_enabled|perhaps|invalid|")
	// None of them passes without a word.
	says(t, problems.Error(), "note: calico_tag", "machines: master_lb_floating_ip_enabled", "warning: heapster_enabled",
		"warning: manila_csi_enabled",
		"warning: ingress_controller", "warning: auto_heeling_enabled", "error: npd_enabled")
}

func TestStrictMakesAnUnknownLabelAnError(t *testing.T) {
	t.Parallel()
	for _, strict := range []bool{false, true} {
		in := stdin("kube_tag=v1.34.3,site_rack=r12")
		in.Strict = strict
		if _, problems := shared.Labels(in); problems.Failed() != strict {
			t.Errorf("strict is %v, and the problems are %v", strict, problems)
		}
	}
}

func TestAUsersComponentMayTakeAMagnumName(t *testing.T) {
	t.Parallel()
	dir := built.Tree(t, values{
		"manila/Chart.yaml":     "apiVersion: v2\nname: manila\nversion: 1.0.0\n",
		"manila/component.yaml": "apiVersion: waybill.dev/v1\nkind: Component\nswitch: manila_csi_enabled\n",
		"release.yaml":          release + "  manila_csi_enabled: true\ncomponents: [{path: manila}]\n",
	})
	labels, problems := shared.Labels(builder.Input{File: filepath.Join(dir, "release.yaml"), Strict: true})
	says(t, asJSON(t, labels), `"by manila"`, "!not-built-in")
	if problems.Failed() {
		t.Error(problems)
	}
}

func TestOptionsAreCheckedAgainstTheVersion(t *testing.T) {
	t.Parallel()
	for labels, want := range map[string]string{
		"kube_tag=v1.33.4 kubelet_options=--cloud-config=/c": "",
		"kube_tag=v1.34.3 kubelet_options=--cloud_config=/c": "error: kubelet_options: kubelet 1.34 does not " +
			"start with the flag --cloud-config, which was removed in 1.34",
		"kube_tag=v1.30.3 kubeapi_options=--emulated-version=1.30": "error: kubeapi_options: kube-apiserver 1.30 does " +
			"not start with the flag --emulated-version, which came in 1.31",
		"kube_tag=v1.34.3 kubeproxy_options=--feature-gates=TTLAfterFinished=true": "error: kubeproxy_options: kube-proxy 1.34 does not " +
			"start with the feature gate TTLAfterFinished",
		"kube_tag=v1.34.3 kubelet_options=--max-pod=5":                    "warning: kubelet_options: the flag --max-pod is not one",
		"kube_tag=v1.40.0 kubescheduler_options=--feature-gates=New=true": "note: kubescheduler_options: the feature gate New is not one",
	} {
		_, problems := shared.Labels(stdin(labels))
		if says(t, problems.Error(), want); problems.Failed() != strings.HasPrefix(want, "error") {
			t.Errorf("%s: %v", labels, problems)
		}
	}
}
