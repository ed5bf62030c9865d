package node

import (
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/desired"
)

func TestSkewIsCheckedWhateverAComponentNamesItsFactsAndServices(t *testing.T) {
	const (
		endpoint = "https://api.example.com:6443"
		manifest = "/etc/pods/brain.yaml"
	)
	withKubeconfig := func(r *testRelease) *testRelease {
		return r.file("/etc/mine/client", 0o600,
			"kind: Config\nclusters:\n- cluster: {server: '((fact:hub))', certificate-authority: /etc/mine/ca.crt}\n")
	}
	withPod := func(container string) func(*testRelease) {
		return func(r *testRelease) {
			withKubeconfig(r).service(bundle.Service{Name: "brain", Manifest: manifest}).
				file(manifest, 0o644, "metadata: {name: brain}\nspec: {containers: ["+container+"]}\n")
		}
	}
	hub := desired.APIServer{Fact: "hub", URL: endpoint, CAFile: "/etc/mine/ca.crt"}
	for name, test := range map[string]struct {
		fact  string
		build func(*testRelease)
		want  desired.APIServer
	}{
		"a kubeconfig": {"hub", func(r *testRelease) { withKubeconfig(r) }, hub},
		"a URL that is no API server": {"hub", func(r *testRelease) {
			r.file("/etc/x", 0o644, "server: ((fact:hub))")
		}, desired.APIServer{}},
		"a pod of another program":     {"hub", withPod("{command: [haproxy, /etc/kube-apiserver]}"), hub},
		"an API server by its command": {"hub", withPod("{command: [/usr/local/bin/kube-apiserver]}"), desired.APIServer{}},
		"an API server by its image":   {"hub", withPod("{image: 'example.com/kube-apiserver:v1@sha256:00'}"), desired.APIServer{}},
		"an API server in a unit": {"hub", func(r *testRelease) {
			withKubeconfig(r).file("/etc/systemd/system/brain.service", 0o644, "[Service]\nExecStart=/opt/bin/kube-apiserver -v=2\n")
		}, desired.APIServer{}},
		"the fact of format 1, with no kubeconfig": {"api_server", func(r *testRelease) {
			r.file("/etc/proxy.env", 0o644, "NO_PROXY=((fact:api_server|hostname))")
		}, desired.APIServer{Fact: "api_server", URL: endpoint, CAFile: "/etc/kubernetes/pki/ca.crt"}},
	} {
		r := newRelease(t, "mine", "1")
		r.group.Facts = []bundle.Fact{{Name: test.fact, Type: "url"}}
		test.build(r)
		h := newHost(t)
		system := h.run()
		h.mustApply(r, ApplyOptions{NoVerify: true, Facts: map[string]Fact{test.fact: {Value: endpoint}}})
		equal(t, name, system.apiServer, test.want)
	}
}
