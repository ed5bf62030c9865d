package labels

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/test/internal/built"
)

type values = map[string]string

// fixtures says what each file in testdata holds.
var fixtures = []struct {
	file, template string
	// set supplies what the file leaves open.
	set  []string
	want values
	says []string
}{
	{file: "lines.labels", says: []string{`read from "Kube-Tag", a spelling that Magnum ignored`}, want: values{
		"kube_tag": "v1.34.3", "auto_healing_enabled": "true", "network_driver": "calico",
		"admission_control_list": "AlwaysPullImages,NodeRestriction",
		"kubelet_options":        "--feature-gates=NodeSwap=true,GracefulNodeShutdown=true --max-pods=60",
	}},
	{file: "one-string.labels", want: values{
		"kube_tag": "v1.29.6-rancher1", "kubelet_options": "--system-reserved=cpu=200m,memory=1Gi", "calico_tag": "v3.27.0",
		"admission_control_list": "AlwaysPullImages,NodeRestriction", "containerd_version": "1.7.13",
	}},
	{
		file: "ambiguous.labels", set: []string{"kubelet_options=--v=2"},
		want: values{"kube_tag": "v1.34.3", "kubelet_options": "--v=2", "site_rack": "r12"},
	},
	{file: "secrets.labels", says: []string{"Secret grafana-admin", "proxy_password"}, want: values{
		"kube_tag": "v1.34.3", "monitoring_enabled": "true", "grafana_admin_passwd": "***", "backup_api_token": "***",
		"https_proxy": "http://builder@proxy.example.org:3128", "site_logs": "https://shipper:***@logs.example.org/in",
		"site_agent_args": "--region=north --password ***", "containerd_tarball_url": "https://reader:***@files.example.org/containerd.tgz",
	}},
	{file: "repeated-flags.sh", says: []string{`error: oidc_issuer_url: "htps://id.example.org" is not a valid URL`}, want: values{
		"coe": "kubernetes", "master_lb_enabled": "true", "network_driver": "calico", "kube_tag": "v1.22.4-site.1",
		"kubeapi_options":        "--feature-gates=TTLAfterFinished=true,APIServerTracing=true --insecure-port 0",
		"kubelet_options":        "--network-plugin=cni --kube-reserved=cpu=1,memory=1Gi",
		"admission_control_list": "NodeRestriction,PodSecurityPolicy",
		"calico_ipv4pool":        "172.20.0.0/16", "pod_network_cidr": "172.20.0.0/16", "calico_tag": "v3.19.1",
		"oidc_issuer_url":    "htps://id.example.org",
		"ingress_controller": "traefik", "site_banner": "#", "tiller_enabled": "true",
	}},
	{file: "semicolons.sh", want: values{
		"volume_driver": "cinder", "kube_tag": "v1.27.8", "cloud_provider_enabled": "true", "cinder_csi_plugin_tag": "v1.27.1",
		"service_cluster_ip_range": "172.24.0.0/16",
	}},
	{
		file: "placeholders.sh", set: []string{"etcd_volume_type=ssd", "container_infra_prefix="},
		want: values{"kube_tag": "v1.34.3", "etcd_volume_type": "ssd", "boot_volume_size": "40"},
	},
	{
		file: "repeated-key.sh", says: []string{"joined with a comma", "lacks what its template sets"},
		want: values{"kube_tag": "v1.33.4", "master_lb_allowed_cidrs": "198.51.100.0/24,203.0.113.0/24"},
	},
	{file: "wrapped.table", says: []string{"warning: kube_tag: Kubernetes v1.14.6 is too old"}, want: values{
		"availability_zone": "northern-hall-b", "kubelet_options": "--v=2 --max-pods=60", "kube_tag": "v1.14.6",
		"network_driver":         "flannel",
		"container_infra_prefix": "registry.example.org/platform/kubernetes/mirror/",
	}},
	{file: "show.json", says: []string{"warning: network_driver: Cilium is not built in"}, want: values{
		"network_driver": "cilium", "floating_ip_enabled": "false", "kube_tag": "v1.30.5", "cilium_ipv4pool": "172.28.0.0/14",
		"cilium_tag": "v1.15.3", "cilium_hubble_ui_enabled": "true", "boot_volume_size": "40",
	}},
	{
		file: "variables.yaml", template: "small",
		want: values{"network_driver": "calico", "kube_tag": "v1.31.4", "calico_ipv4pool_ipip": "Off", "pause_tag": "3.10"},
	},
	{
		file: "variables.yaml", template: "large",
		want: values{"volume_driver": "cinder", "kube_tag": "v1.26.2", "ingress_controller": "nginx", "autoscaler_tag": "latest"},
	},
	{
		file: "task.yaml", set: []string{"kube_tag=v1.34.3"},
		want: values{"master_lb_enabled": "true", "kube_tag": "v1.34.3", "auto_healing_enabled": "true"},
	},
	{
		file: "expression.tf", set: []string{"kube_tag=v1.34.3"},
		want: values{"npd_enabled": "false", "kube_dashboard_enabled": "false", "pause_tag": "3.10", "kube_tag": "v1.34.3"},
	},
	{file: "cluster.tf", template: "edge", want: values{"network_driver": "calico", "kube_tag": "v1.32.3", "npd_enabled": "false"}},
	{file: "master.heat-params", says: []string{"left out 8 of its variables", "!spelling"}, want: values{
		"kube_tag": "v1.21.7", "network_driver": "flannel", "pod_network_cidr": "172.20.0.0/16", "flannel_network_cidr": "172.20.0.0/16",
		"service_cluster_ip_range": "172.24.0.0/16", "fixed_subnet_cidr": "198.51.100.0/24", "container_runtime": "host-docker",
		"tls_disabled": "true", "octavia_lb_algorithm": "ROUND_ROBIN",
	}},
}

func inUTF16(text string, mark bool) string {
	if mark {
		text = "\ufeff" + text
	}
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func TestFixturesAreReadHoweverTheyAreSaved(t *testing.T) {
	t.Parallel()
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	saves := map[string]func(string) string{
		"as it is":         func(text string) string { return text },
		"CRLF with a BOM":  func(text string) string { return "\ufeff" + crlf(text) },
		"UTF-16":           func(text string) string { return inUTF16(crlf(text), true) },
		"no last line end": strings.TrimSpace,
		"trailing spaces":  func(text string) string { return strings.ReplaceAll(text, "\n", "  \n") },
		"blank lines":      func(text string) string { return "\n" + strings.ReplaceAll(text, "\n", "\n\n") },
	}
	for _, f := range fixtures {
		for how, save := range saves {
			t.Run(f.file+"/"+how, func(t *testing.T) {
				in := stdin(save(content(t, f.file)), f.set...)
				in.Template = f.template
				got, problems := given(in)
				if diff := cmp.Diff(f.want, got); diff != "" {
					t.Errorf("%s\n%v", diff, problems)
				}
				if says(t, problems.Error(), f.says...); problems.Failed() && f.file != "repeated-flags.sh" {
					t.Error(problems)
				}
			})
		}
	}
}

func TestDamagedFixturesAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	for cause, damage := range map[string]func(string) string{
		"UTF-16 without a byte order mark": func(text string) string { return inUTF16(text, false) },
		"the byte 0xe9 is not UTF-8":       func(text string) string { return "# r\xe9gion\n" + text },
		"a Markdown fence":                 func(text string) string { return "```text\n" + text + "```\n" },
		"colour code":                      func(text string) string { return "\x1b[1;32m" + text + "\x1b[0m" },
		"a no-break space":                 func(text string) string { return strings.ReplaceAll(text, "\n", "\n\u00a0\u00a0") },
	} {
		for _, f := range fixtures {
			_, problems := given(stdin(damage(content(t, f.file)), f.set...))
			if !problems.Failed() || !strings.Contains(problems.Error(), cause) {
				t.Errorf("%s: got %v, want an error that names %s", f.file, problems, cause)
			}
		}
	}
}

func TestWhatPeopleType(t *testing.T) {
	t.Parallel()
	const create = "openstack coe cluster template create web "
	for name, text := range map[string]string{
		"spaces between":          "kube_tag=v1.34.3 npd_enabled=no",
		"a quoted line":           `"kube_tag=v1.34.3,npd_enabled=no"`,
		"upper case":              "KUBE_TAG=\"v1.34.3\"\nNPD_ENABLED=\"F\"",
		"a shell variable":        `LABELS="kube_tag=v1.34.3,npd_enabled=no"`,
		"an INI section":          "[labels]\n; pinned\nkube_tag = v1.34.3\nnpd_enabled = 0",
		"the same twice":          "kube_tag=v1.34.3\nnpd_enabled=no\nnpd_enabled=False",
		"only the flag":           "--labels kube_tag=v1.34.3,npd_enabled=no",
		"the magnum client":       "magnum cluster-template-create --name web --labels kube_tag=v1.34.3,npd_enabled=no",
		"PowerShell":              "PS C:\\> " + create + "`\n  --labels kube_tag=v1.34.3 `\n  --labels npd_enabled=no",
		"cmd":                     create + "^\n  --labels kube_tag=v1.34.3,^\n  npd_enabled=no",
		"a lost backslash":        create + "--labels kube_tag=v1.34.3\n  --labels npd_enabled=no",
		"a flag commented out":    create + "--labels kube_tag=v1.34.3 \\\n  # --labels npd_enabled=yes \\\n  --labels npd_enabled=no",
		"a word processor":        create + "–labels “kube_tag=v1.34.3,npd_enabled=no”",
		"a space after the comma": create + "--labels kube_tag=v1.34.3, npd_enabled=no",
		"a script": "set -eu\n. ./openrc\nif true; then\n  id=$(" + create +
			"--label kube_tag=v1.34.3 --label npd_enabled=no -f value)\nfi",
		"a cluster with no labels": create +
			"--labels kube_tag=v1.34.3,npd_enabled=no\nopenstack coe cluster create one --cluster-template web",
		"show -f value":          "{u'kube_tag': u'v1.34.3', 'npd_enabled': False}",
		"show -f shell":          "uuid=\"1\"\nlabels=\"{'kube_tag': 'v1.34.3', 'npd_enabled': 'no'}\"\nhttp_proxy=\"-\"",
		"a dict in JSON":         `{"labels": "{'kube_tag': 'v1.34.3', 'npd_enabled': 'no'}"}`,
		"JSON with an emoji":     `{"name": "\ud83d\ude00", "labels": {"kube_tag": "v1.34.3", "npd_enabled": false}}`,
		"an early client's JSON": `[{"Field": "labels", "Value": {"kube_tag": "v1.34.3", "npd_enabled": "no"}}]`,
		"a plain map":            "kube_tag: v1.34.3\nnpd_enabled: no",
		"Ansible's colons":       "coe_cluster_template:\n  labels: kube_tag:v1.34.3,npd_enabled:no",
		"an Ansible variable": "- vars: {k8s_labels: {kube_tag: v1.34.3, npd_enabled: no}}\n" +
			"  tasks: [{coe_cluster_template: {labels: '{{ k8s_labels }}'}}]",
		"an Ansible command":  "- command: >\n    " + create + "\n    --labels kube_tag=v1.34.3,npd_enabled=no",
		"tfvars":              "region = \"north\"\nlabels = {\n  kube_tag = \"v1.34.3\"\n  npd_enabled = false\n}",
		"a table's row alone": "| labels | {'kube_tag': 'v1.34.3', 'npd_enabled': 'no'} |",
	} {
		got, problems := given(stdin(text))
		if diff := cmp.Diff(values{"kube_tag": "v1.34.3", "npd_enabled": "false"}, got); diff != "" || problems.Failed() {
			t.Errorf("%s: %s\n%v", name, diff, problems)
		}
	}
}

func TestAnyFormCanBeExtended(t *testing.T) {
	t.Parallel()
	dir := built.Tree(t, values{
		"main.tf":            content(t, "expression.tf"),
		"vars":               content(t, "variables.yaml"),
		"extra":              "billing_options=--tags=a=b,c=d,billing_enabled=no",
		"billing/Chart.yaml": "apiVersion: v2\nname: billing\nversion: 1.0.0\n",
		"billing/component.yaml": "apiVersion: waybill.dev/v1\nkind: Component\n" +
			"labels: {billing_options: {type: flags, description: Flags.}}\n",
		"release.yaml": built.Header +
			"extends: [main.tf, vars, extra]\nlabels: {pause_tag: null, npd_enabled: true}\ncomponents: [{path: billing}]\n",
	})
	got, problems := given(builder.Input{
		File: filepath.Join(dir, "release.yaml"), Template: "small", Labels: []string{"network_driver=flannel"},
	})
	want := values{
		"kube_tag": "v1.31.4", "npd_enabled": "true", "kube_dashboard_enabled": "false", "network_driver": "flannel",
		"calico_ipv4pool_ipip": "Off",
		"billing_options":      "--tags=a=b,c=d", "billing_enabled": "false",
	}
	if diff := cmp.Diff(want, got); diff != "" || problems.Failed() {
		t.Errorf("%s\n%v", diff, problems)
	}
}

func TestAVendorsSuffixReachesOnlyItsImage(t *testing.T) {
	t.Parallel()
	var suffixed []string
	for _, image := range must(build(t, fixture("one-string.labels")))(t).Images {
		if strings.Contains(image.Source, "rancher1") {
			suffixed = append(suffixed, image.Source)
		}
	}
	if diff := cmp.Diff([]string{"docker.io/rancher/hyperkube:v1.29.6-rancher1"}, suffixed); diff != "" {
		t.Error(diff)
	}
}
