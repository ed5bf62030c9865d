package catalogue_test

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
)

func declaredCertificate(node *hostfiles.Node, name string) bundle.Certificate {
	if i := slices.IndexFunc(node.Certificates, func(c bundle.Certificate) bool { return c.Path == name }); i >= 0 {
		return node.Certificates[i]
	}
	return bundle.Certificate{}
}

func TestEveryCertificateThatAPodReadsRestartsIt(t *testing.T) {
	node := controlPlaneNode(t, "kubelet_serving_certificates=true")
	for _, pod := range controlPlanePods() {
		for _, arg := range node.Args(pod) {
			_, file, _ := strings.Cut(arg, "=")
			if ext := path.Ext(file); (ext == ".crt" || ext == ".conf") && !slices.Contains(declaredCertificate(node, file).Restarts, pod) {
				t.Errorf("a renewal of %s does not restart %s", file, pod)
			}
		}
	}
}

func TestEveryCertificateHasAWayToBeRenewed(t *testing.T) {
	for _, credentials := range []string{"certificate", "token"} {
		b := built.Labels(t, "worker_credentials="+credentials, "kubelet_serving_certificates=true")
		wantEqual(t, "format, which agents on nodes must read", b.Format, 1)
		wantText(t, string(b.File(bundle.ObjectsFileName("control-plane"))), "selfnodeclient")
		for _, group := range b.NodeGroups {
			node := hostfiles.Fill(t, b, group.Name, hostfiles.Facts{"bootstrap_token": "abcdef.0123456789abcdef"})
			wantEqual(t, "rotation", kubeletConfig(node).RotateCertificates, true)
			for _, required := range node.Requires {
				if required.Kind == "certificate" && declaredCertificate(node, required.Path).Path == "" {
					t.Errorf("%s: %s is not declared", group.Name, required.Path)
				}
			}
			for _, c := range node.Certificates {
				signs := declaredCertificate(node, c.Issuer).Key != ""
				if c.Hint == "" || (!signs && c.Request == nil && !c.Rotates && !strings.HasSuffix(c.Path, "ca.crt")) {
					t.Errorf("%s: %s has no hint, or nothing renews it", group.Name, c.Path)
				}
			}
		}
	}
}

func TestWithoutTheTimerNoSnapshotIsExpected(t *testing.T) {
	wantEqual(t, "hours", controlPlaneNode(t).Etcd.Hours, 12)
	node := controlPlaneNode(t, "maintenance_enabled=false")
	wantEqual(t, "hours without the timer", node.Etcd.Hours, 0)
	wantEqual(t, "timer", slices.Contains(serviceNames(node), "waybill-maintain.timer"), false)
}

func TestOneLabelHasKubeletsVerified(t *testing.T) {
	b := built.Labels(t, "kubelet_serving_certificates=true", "monitoring_enabled=true")
	node := hostfiles.Fill(t, b, "control-plane", nil)
	wantEqual(t, "request", kubeletConfig(node).ServerTLSBootstrap, true)
	wantEqual(t, "authority", node.Flag("kube-apiserver", "--kubelet-certificate-authority"), []string{"/etc/kubernetes/pki/ca.crt"})
	wantEqual(t, "approval", node.Approvals[0].Signer, "kubernetes.io/kubelet-serving")
	for component, insecure := range map[string]string{"metrics-server": "kubelet-insecure-tls", "monitoring": "insecure_skip_verify"} {
		wantEqual(t, insecure, strings.Contains(string(b.File(bundle.ObjectsFileName(component))), insecure), false)
	}
}

func TestTheTimerFollowsTheControlPlaneWithTheKubeletsCredentials(t *testing.T) {
	const unit = "/etc/systemd/system/waybill-maintain@.service"
	wantText(t, controlPlaneNode(t).Text(unit), "waybill-node maintain\n")
	for _, credentials := range []string{"certificate", "token"} {
		b := built.Labels(t, "api_proxy_enabled=true", "worker_credentials="+credentials)
		for _, group := range b.NodeGroups {
			facts := hostfiles.Facts{"bootstrap_token": "abcdef.0123456789abcdef", "api_servers": "cp-1=192.0.2.1"}
			node := hostfiles.Fill(t, b, group.Name, facts)
			kubelets := regexp.MustCompile(` --kubeconfig=\S+`).FindString(node.Text("/etc/systemd/system/kubelet.service"))
			wantText(t, node.Text(unit), "waybill-node maintain"+kubelets+"\n")
		}
	}
}
