//go:build e2e

package hosts_test

import (
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"

	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

func (h *host) startContainerd() {
	h.t.Helper()
	tool.Serve(h.t, h.command(tool.System, "containerd"), func() bool {
		_, err := os.Stat(h.path("/run/containerd/containerd.sock"))
		return err == nil
	})
}

func TestContainerdReadsItsSettings(t *testing.T) {
	h := newHost(t, hostfiles.Fill(t, built.Labels(t, "container_infra_prefix=registry.example.com/k8s/"), "worker", nil))
	h.run(tool.System, "/etc/kubernetes/prepare-node.sh")
	log := filepath.Join(t.TempDir(), "log")
	// The CRI plugin logs the settings that it has decoded.
	tool.Serve(t, h.command(tool.System, "sh", "-c", `exec containerd 2>"$0"`, log), func() bool {
		output, _ := os.ReadFile(log)
		return strings.Contains(string(output), "successfully booted")
	})
	output, err := os.ReadFile(log)
	must(t, err)
	for _, want := range []string{
		"registry.example.com/k8s/pause:3.10.1", "SystemdCgroup:true", "/opt/cni/bin", "/etc/containerd/certs.d",
	} {
		if !strings.Contains(string(output), want) {
			t.Errorf("containerd's log lacks %s:\n%s", want, output)
		}
	}
	for line := range strings.Lines(h.run(tool.System, "ctr", "plugins", "list")) {
		if fields := strings.Fields(line); fields[1] == "cri" && fields[len(fields)-1] != "ok" {
			t.Errorf("the CRI plugin did not start: %s\n%s", line, output)
		}
	}
}

func TestContainerdPullsFromPrivateRegistries(t *testing.T) {
	// containerd is lenient with loopback, so the registry has a name, one that httptest's certificate holds.
	const address = "example.com:5000"
	for _, test := range []struct {
		name, label string
		tls, pulls  bool
	}{
		{"insecure over HTTP", "insecure_registry", false, true},
		{"insecure over HTTPS", "insecure_registry", true, true},
		{"private CA", "registry_ca", true, true},
		{"neither", "", true, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
			outside := httptest.NewTLSServer(handler)
			defer outside.Close()
			image, err := random.Image(64, 1)
			must(t, err)
			must(t, crane.Push(image, outside.Listener.Addr().String()+"/stand-in:1", crane.WithTransport(outside.Client().Transport)))

			ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: outside.Certificate().Raw})
			labels := map[string][]string{
				"insecure_registry": {"insecure_registry=" + address},
				"registry_ca":       {"registry_ca=" + string(ca), "container_infra_prefix=" + address + "/k8s/"},
			}
			h := newHost(t, hostfiles.Fill(t, built.Labels(t, labels[test.label]...), "worker", nil))
			h.write("/etc/hosts", "127.0.0.1 localhost example.com\n", 0o644)
			inside := httptest.NewUnstartedServer(handler)
			must(t, inside.Listener.Close())
			inside.Listener, inside.Config.ErrorLog = h.listen("127.0.0.1:5000"), log.New(io.Discard, "", 0)
			if test.tls {
				inside.StartTLS()
			} else {
				inside.Start()
			}
			defer inside.Close()

			h.startContainerd()
			output, err := h.command(tool.System, "ctr", "content", "fetch", "--hosts-dir=/etc/containerd/certs.d", address+"/stand-in:1").
				CombinedOutput()
			if pulls := err == nil; pulls != test.pulls || (!pulls && !strings.Contains(string(output), "x509")) {
				t.Errorf("pulled: %t, want %t\n%s", pulls, test.pulls, output)
			}
		})
	}
}
