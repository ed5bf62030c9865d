//go:build e2e

// Package guide runs docs/platform.md with stand-in charts and images, a real registry and a real API server.
package guide

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/tool"
	"github.com/waybill-dev/waybill/test/standin"
)

// wrapper runs waybill with a fake registry as the source of upstream images.
const wrapper = `#!/bin/sh
case $1 in build | mirror) set -- "$@" --images-from "$UPSTREAM" ;; esac
exec "$WAYBILL" "$@"
`

// publish puts one chart in a registry and the other in a repository, with stock Helm.
const publish = `chmod +x bin/waybill
helm package cert-manager && helm push --plain-http cert-manager-v1.21.1.tgz oci://quay.io/jetstack/charts
helm package grafana --destination repository && helm repo index repository
`

func deployment(container string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }} }
spec:
  replicas: {{ .Values.replicas | default 1 }}
  selector: {matchLabels: {app: x}}
  template: {metadata: {labels: {app: x}}, spec: {containers: [{name: main, ` + container + `}]}}
`
}

func TestAPlatformFromUpstreamCharts(t *testing.T) {
	dir := built.Tree(t, map[string]string{
		"bin/waybill":                   wrapper,
		"cert-manager/Chart.yaml":       "{apiVersion: v2, name: cert-manager, version: v1.21.1}",
		"cert-manager/templates/d.yaml": deployment("image: images.example.com/controller:1, args: [--solver=images.example.com/solver:1]"),
		"grafana/Chart.yaml":            "{apiVersion: v2, name: grafana, version: 12.11.1}",
		"grafana/templates/d.yaml":      deployment("image: team/dashboards:1, envFrom: [{secretRef: {name: grafana}}]"),
		"grafana/templates/s.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: grafana}\n" +
			"stringData:\n  admin-password: pw{{ randAlphaNum 20 }}\n",
	})
	upstream, repository := httptest.NewServer(standin.New(standin.Options{})), httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer upstream.Close()
	defer repository.Close()
	server, site := apiserver.Start(t, apiserver.Options{}), tool.Registry(t)

	page, err := os.ReadFile(filepath.Join(built.Root(t), "docs", "platform.md"))
	check(t, err)
	script := publish
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		script += block[1]
	}
	script = strings.NewReplacer(
		"quay.io", tool.Registry(t),
		"https://grafana-community.github.io/helm-charts", repository.URL+"/repository",
		"registry.site.example", site,
	).Replace(script)
	cmd := tool.Command(t, "bash", "-euxo", "pipefail", "-c", script)
	path := []string{
		filepath.Join(dir, "bin"), filepath.Dir(tool.Path(t, tool.Main, "helm")),
		filepath.Dir(tool.Path(t, "kubernetes-"+apiserver.Newest, "kubectl")), os.Getenv("PATH"),
	}
	cmd.Dir, cmd.Env = dir, append(cmd.Env, "PATH="+strings.Join(path, ":"), "KUBECONFIG="+server.Kubeconfig, "COSIGN_PASSWORD=secret",
		"WAYBILL="+tool.Build(t, "waybill"), "UPSTREAM=oci://"+upstream.Listener.Addr().String()+"/up")
	output := tool.Output(t, cmd)

	secret, err := server.Client.CoreV1().Secrets("monitoring").Get(t.Context(), "grafana", metav1.GetOptions{})
	check(t, err)
	if password := string(secret.Data["admin-password"]); len(password) != 22 || !strings.Contains(output, password) {
		t.Errorf("after the upgrade the password is %q, which the install did not print:\n%s", password, output)
	}
	deployments, err := server.Client.AppsV1().Deployments("").List(t.Context(), metav1.ListOptions{})
	check(t, err)
	var images []string
	for _, d := range deployments.Items {
		if d.Name == "grafana" && *d.Spec.Replicas != 2 {
			t.Errorf("the upgrade left %d replicas", *d.Spec.Replicas)
		}
		container := d.Spec.Template.Spec.Containers[0]
		images = append(append(images, container.Image), container.Args...)
	}
	if len(images) != 3 {
		t.Errorf("the cluster names the images %q", images)
	}
	for _, image := range images {
		if image = strings.TrimPrefix(image, "--solver="); !strings.HasPrefix(image, site+"/k8s/") {
			t.Fatalf("%s is outside the prefix", image)
		}
		tool.Run(t, tool.Main, "crane", "validate", "--remote", image)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
