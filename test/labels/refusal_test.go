package labels

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/test/internal/built"
)

const (
	create   = "openstack coe cluster template create web --labels kube_tag=v1.34.3 "
	resource = "resource \"openstack_containerinfra_clustertemplate_v1\" \"web\" {\n"
	release  = built.Header + "labels:\n  kube_tag: v1.34.3\n"
)

func TestBadInputNamesItsPlaceAndItsLabel(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		text string
		says []string
	}{
		{content(t, "placeholders.sh"), []string{
			"stdin:2: error: etcd_volume_type: <fast volume type> is an unfilled placeholder", "[Input.Set etcd_volume_type=VALUE]",
			"container_infra_prefix: ${MIRROR} is an unexpanded variable",
		}},
		{content(t, "expression.tf"), []string{`stdin:14: error: kube_tag: "v${var.version}" is a Terraform expression`, "!flavor"}},
		{content(t, "task.yaml"), []string{"stdin:13: error: kube_tag: {{ kubernetes_version }} is an unexpanded template", "!image_id"}},
		{
			content(t, "ambiguous.labels"),
			[]string{`as "--node-labels=tier=web,site_rack=r12", or as "--node-labels=tier=web" followed by the label site_rack=r12`},
		},
		{content(t, "variables.yaml"), []string{"2 templates: small, large", "[Input.Template NAME]"}},
		{"kube_tag=v1.33.4\nKUBE-TAG=v1.34.3", []string{`could be "v1.33.4" as here or "v1.34.3" as at stdin:2`}},
		{
			"kube_tag=v1.34.3\nkubelet_options=--node-labels=zone=$ZONE",
			[]string{"stdin:2: error: kubelet_options: $ZONE is an unexpanded variable"},
		},
		{"kube_tag v1.34.3", []string{"stdin:1: error: kube_tag has no ="}},
		{"# nothing yet\n", []string{"it is empty"}},
		{create + "--network-driver calico --labels network_driver=flannel", []string{`could be "calico" as here or "flannel"`}},
		{create + "--network-driver $CNI", []string{"network_driver: $CNI is an unexpanded variable"}},
		{create + `--labels "$EXTRA"`, []string{"$EXTRA is an unexpanded variable, where labels should be"}},
		{create + "--labels a=1;npd_enabled=no", []string{"npd_enabled: the shell ends the command at the ;"}},
		{create + "--labels kubelet_options=--eviction-hard=memory.available<1Gi", []string{"takes the < in this value for a redirection"}},
		{"\n" + create + `--labels a="b`, []string{"stdin:2: error: it is not valid in a shell"}},
		{"| labels | {'kube_tag': 'v1.34.3', 'npd_ena |", []string{"not a whole Python dict", "should follow kube_tag"}},
		{"labels:\n  kube_tag: {{ version }}", []string{"stdin:2: error: kube_tag: {{ … }} is an unexpanded template"}},
		{"name: web\nlabels: {}\nkube_tag: v1.34.3", []string{"stdin:3: warning: kube_tag: it stands beside `labels`"}},
		{"name: web\nversion: 1.0.0\nlabels: {kube_tag: v1.34.3}", []string{"apiVersion is missing"}},
		{
			resource + "labels = merge(var.shared, {kube_tag = \"v1.34.3\"})\n}",
			[]string{"stdin:2: error: labels come from var.shared, a Terraform expression"},
		},
		{resource + "labels = {", []string{"not valid Terraform"}},
		{
			release + "  pause_tag: ${PAUSE}\n  dns_cluster_domain: <your domain>\n",
			[]string{"pause_tag: ${PAUSE} is an unexpanded", "<your domain> is an unfilled"},
		},
		{
			release + "  grafana_admin_passwd: *hunter2\n",
			[]string{"stdin:7: error: not valid YAML: a value that starts with * is an alias"},
		},
		{
			release + "  kubeapi_options: --etcd-servers=https://root:hunter2@etcd:2379\n",
			[]string{"kubeapi_options: a URL in it holds a password"},
		},
		{release + "  kubelet_options: --v=2 --registry-password hunter2\n", []string{"--registry-password looks like a secret"}},
		{release + "  kubelet_options: --v=2 --api-token='hunter2\n", []string{"not closed"}},
		{release + "  oidc_issuer_url: https://a:hunter2@id.example.org\n", []string{"its URL holds a password"}},
		{release + "  http_proxy: ftp://a:my hunter2@proxy\n", []string{"not a valid URL"}},
		{release + "  kubelet_options: --network-plugin=cni\n", []string{"kubelet 1.34 does not start with the flag --network-plugin"}},
	} {
		labels, problems := shared.Labels(stdin(c.text))
		if !problems.Failed() {
			t.Errorf("no error for:\n%s", c.text)
		}
		says(t, withHints(problems), c.says...)
		says(t, asJSON(t, labels)+problems.Error(), "!hunter2")
	}
}

func TestATemplateMustBeInTheFile(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"variables.yaml": "one of: small, large", "task.yaml": "one of: web", "lines.labels": "do not ask for a template",
	} {
		in := fixture(file)
		in.Template = "medium"
		_, problems := shared.Labels(in)
		says(t, problems.Error(), `no template named "medium"`, want)
	}
}

func TestAnOldSetIsToldFirstToImport(t *testing.T) {
	t.Parallel()
	_, err := build(t, fixture("repeated-flags.sh"))
	problems, _ := errors.AsType[problem.List](err)
	_, afterFirstError, _ := strings.Cut(withHints(problems), ": error: ")
	first, _, _ := strings.Cut(afterFirstError, "\n")
	says(t, first, "kube_tag: Kubernetes", "[Import.KubeTag testdata/repeated-flags.sh]")
}

func TestLimits(t *testing.T) {
	t.Parallel()
	var many strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&many, "  label_%d: x\n", i)
	}
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for name, text := range map[string]string{
		"size":               strings.Repeat("#", 2<<20),
		"lines":              strings.Repeat("a=b\n", 100_000),
		"a value":            "kubelet_options=--a=" + strings.Repeat("b=c,", 30_000),
		"labels in YAML":     "labels:\n" + many.String(),
		"labels in a line":   strings.NewReplacer(": ", "=", "\n", ",").Replace(many.String()),
		"a release's labels": release + many.String(),
		"aliases":            bomb,
		"YAML brackets":      "labels: " + strings.Repeat("[", 100_000),
		"shell brackets":     create + strings.Repeat("$(", 100_000),
		"shell keywords":     create + ";" + strings.Repeat("if ", 100_000),
		"HCL brackets":       resource + "labels = " + strings.Repeat(`["]",`, 100_000),
		"HCL signs":          resource + "labels = " + strings.Repeat("!", 500_000),
		"HCL locals":         "locals {\n a = merge(local.a, local.a)\n}\n" + resource + "labels = local.a\n}",
		"templates":          strings.Repeat("- labels: {kube_tag: v1.34.3}\n", 2000),
	} {
		t.Run(name, func(t *testing.T) {
			_, problems := shared.Labels(stdin(text))
			says(t, fmt.Sprint(problems.Err()), "the limit of")
		})
	}
	files := values{}
	for i := range 40 {
		files[fmt.Sprint(i)] = fmt.Sprintf("%sextends: [\"%d\"]\n", built.Header, i+1)
	}
	_, problems := shared.Labels(builder.Input{File: filepath.Join(built.Tree(t, files), "0")})
	says(t, problems.Error(), "the limit of 32 levels")
}
