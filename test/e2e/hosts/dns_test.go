//go:build e2e

package hosts_test

import (
	"context"
	"errors"
	"net"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
	"github.com/waybill-dev/waybill/test/internal/objects"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// serveDNS runs CoreDNS until it listens at the address.
func (h *host) serveDNS(address, corefile string) {
	h.t.Helper()
	h.write("/run/Corefile-"+address, corefile, 0o644)
	tool.Serve(h.t, h.command(tool.Main, "coredns", "-conf", "/run/Corefile-"+address), func() bool {
		connection, err := h.dial(h.t.Context(), "tcp", address+":53")
		return err == nil && connection.Close() == nil
	})
}

func (h *host) lookUp(server, name string) ([]string, error) {
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return h.dial(ctx, network, server+":53")
	}}
	return resolver.LookupHost(h.t.Context(), name)
}

func TestClusterDNSRunsWhateverResolverTheHostHas(t *testing.T) {
	const upstream, service, cache = "192.0.2.2", "192.0.2.10", "192.0.2.20"
	const inside, outside = "web.default.svc.cluster.local.", "www.example.com."
	b := built.Labels(t, "node_local_dns_enabled=true", "node_local_dns_ip="+cache, "service_cluster_ip_range=192.0.2.0/24")
	set, node := objects.Read(t, b), hostfiles.Fill(t, b, "worker", nil)
	// A fixed record stands in for the API server.
	corefile := regexp.MustCompile(`(?s)kubernetes .*?}`).ReplaceAllString(set.Config("coredns", "Corefile"),
		"hosts /dev/null cluster.local {\n192.0.2.80 "+inside+"\n}")

	for _, test := range []struct {
		name, resolvConf, behind string
		forwards                 bool
	}{
		{name: "no file"},
		{name: "no server", resolvConf: "search example.com\n"},
		{name: "loopback", resolvConf: "nameserver 127.0.0.1\nnameserver ::1\n"},
		{name: "a stub with nothing behind it", resolvConf: "nameserver 127.0.0.53\n"},
		{name: "loopback and another", resolvConf: "nameserver 127.0.1.1\nnameserver " + upstream + "\n", forwards: true},
		{name: "NetworkManager's dnsmasq", resolvConf: "nameserver 127.0.0.1\n", behind: "nameserver " + upstream + "\n", forwards: true},
		{name: "an ordinary server", resolvConf: "nameserver " + upstream + "\n", forwards: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			machine, site, pod := newHost(t, node), newHost(t, node), newHost(t, node)
			connect(machine, site, pod)
			machine.run(tool.System, "ip", "address", "add", cache+"/24", "dev", "eth0")
			pod.run(tool.System, "ip", "address", "add", service+"/24", "dev", "eth0")
			site.serveDNS(upstream, ". {\nhosts /dev/null {\n192.0.2.81 "+outside+"\n}\n}\n")
			if test.resolvConf != "" {
				machine.write("/etc/resolv.conf", test.resolvConf, 0o644)
			}
			machine.write("/run/NetworkManager/no-stub-resolv.conf", test.behind, 0o644)
			machine.run(tool.System, "/etc/kubernetes/prepare-node.sh")

			// Both pods get the file that the kubelet reads. The cache is on the host's network.
			resolvConf := machine.run(tool.System, "cat", "/run/kubelet/resolv.conf")
			pod.write("/etc/resolv.conf", resolvConf, 0o644)
			machine.write("/etc/resolv.conf", resolvConf, 0o644)
			pod.serveDNS(service, corefile)
			machine.serveDNS(cache, set.Config("node-local-dns", "Corefile.base"))
			time.Sleep(3 * time.Second) // CoreDNS looks for a loop just after it starts, and exits if there is one.

			for _, server := range []string{service, cache} {
				if got, err := site.lookUp(server, inside); !slices.Equal(got, []string{"192.0.2.80"}) {
					t.Errorf("%s has the Service at %v: %v", server, got, err)
				}
				got, err := site.lookUp(server, outside)
				if test.forwards && !slices.Equal(got, []string{"192.0.2.81"}) {
					t.Errorf("%s has the outside name at %v: %v", server, got, err)
				}
				if failure, ok := errors.AsType[*net.DNSError](err); !test.forwards && (!ok || failure.IsTimeout) {
					t.Errorf("%s answers %v, %v; want a failure at once", server, got, err)
				}
			}
		})
	}
}
