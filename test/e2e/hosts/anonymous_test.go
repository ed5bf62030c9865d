//go:build e2e

package hosts_test

import (
	"testing"

	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

func TestHardenedLetsAnonymousCallersReachOnlyWhatNodesNeed(t *testing.T) {
	for _, minor := range []string{"1.32", "1.34"} {
		t.Run(minor, func(t *testing.T) {
			set := "kubernetes-" + minor
			h := newControlPlane(t, set, built.File(t, "overlays: [hardened]\n", "kube_tag=v"+minor+".1", "worker_credentials=token"))
			h.startAPI(set)
			h.expect(h.kubectl(set, "admin.conf", "create", "clusterrolebinding", "mistake",
				"--clusterrole=cluster-admin", "--user=system:anonymous"), "created")
			h.run(set, "kubeadm", "init", "phase", "bootstrap-token", kubeadmConfig)
			const server = "https://192.0.2.1:6443"
			for _, path := range []string{
				"/healthz", "/livez", "/readyz", "/version", "/api/v1/namespaces/kube-public/configmaps/cluster-info",
			} {
				eventually(t, path+" answers", func() bool { return h.answers(server + path) })
			}
			get := func(args ...string) string {
				return h.run(tool.System, append([]string{
					"curl", "--silent", "--noproxy", "*", "--cacert", "/etc/kubernetes/pki/ca.crt",
					"--output", "/dev/null", "--write-out", "%{http_code}",
				}, args...)...)
			}
			for _, path := range []string{"/api", "/api/v1/secrets", "/metrics"} {
				h.expect(get(server+path), "401")
			}
			h.run(set, "kubeadm", "token", "create", token, "--kubeconfig=/etc/kubernetes/admin.conf")
			eventually(t, "a joining node's token counts", func() bool { return get("--oauth2-bearer", token, server+"/api") == "200" })
		})
	}
}
