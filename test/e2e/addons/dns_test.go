//go:build e2e

package addons_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func lookUp(t *testing.T, server, name string) []string {
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server)
	}}
	addresses, _ := resolver.LookupHost(t.Context(), name) // no answer is an answer here
	return addresses
}

// serveDNS runs CoreDNS on a Corefile until it knows name, and returns its address.
// The Corefile is changed only to keep it on loopback and on free ports. The node has no name server.
func serveDNS(t *testing.T, corefile, name string, replacements ...string) string {
	t.Helper()
	free := func() string { return ":" + strconv.Itoa(tool.FreePort(t)) }
	port := free()
	corefile = strings.NewReplacer(append(replacements,
		":53 ", port+" ", ":9153", free(), ":9253", free(), ":9254", free(),
		"health {", "health "+free()+" {", "ready\n", "ready "+free()+"\n", "/etc/resolv.conf", writeFile(t, ""), ":1053", free(),
	)...).Replace(corefile)
	address := "127.0.0.1" + port
	tool.Serve(t, tool.Command(t, tool.Path(t, tool.Main, "coredns"), "-conf", writeFile(t, corefile)), func() bool {
		return lookUp(t, address, name) != nil
	})
	return address
}

func TestCoreDNSAnswersWithItsCorefileAndItsRole(t *testing.T) {
	t.Parallel()
	const service = "kube-dns.kube-system.svc.k8s.example.com."
	c := startCluster(t, apiserver.Options{})
	for _, tag := range []string{"v1.14.2", "v1.6.6"} {
		set := buildObjects(
			t,
			"coredns_tag="+tag,
			"dns_cluster_domain=k8s.example.com",
			"node_local_dns_enabled=true",
			"node_local_dns_ip=127.0.0.1",
		)
		c.applyAll(set.Of("coredns"))
		kubeconfig := apiserver.Kubeconfig(t, c.As("system:serviceaccount:kube-system:coredns"))
		server := serveDNS(
			t,
			set.Config("coredns", "Corefile"),
			service,
			"pods verified",
			fmt.Sprintf("pods verified\nkubeconfig %s test", kubeconfig),
		)
		cache := serveDNS(t, set.Config("node-local-dns", "Corefile.base"), service, "10.254.0.10", server)

		for _, address := range []string{server, cache} {
			if got := lookUp(t, address, service); !slices.Equal(got, []string{"10.254.0.10"}) {
				t.Errorf("%s: the DNS Service is at %v", tag, got)
			}
			if got := lookUp(t, address, "10-100-0-9.default.pod.k8s.example.com."); got != nil {
				t.Errorf("%s: a pod that does not exist is at %v", tag, got)
			}
		}
	}
}
