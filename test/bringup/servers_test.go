package bringup_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/agent"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

const (
	proxyConfig = "/etc/kubernetes/api-proxy/haproxy.cfg"
	serversPath = "/api/v1/namespaces/kube-system/configmaps/waybill-api-servers"
)

// maintain runs what the host's timer would. The stand-in has no API proxy, so it calls the API server of another host.
func (h *host) maintain(server *host) error {
	kubeconfig := strings.NewReplacer("https://127.0.0.1:7445", server.endpoint(), pki, h.path(pki)+"/")
	h.write("/kubeconfig", kubeconfig.Replace(h.read("/etc/kubernetes/kubelet.kubeconfig")))
	return h.agent().Maintain(h.t.Context(), agent.MaintainOptions{Kubeconfig: h.path("/kubeconfig")})
}

// proxied returns the names of the servers of the host's API proxy.
func (h *host) proxied() string {
	var names []string
	for _, match := range regexp.MustCompile(`(?m)^  server (\S+)`).FindAllStringSubmatch(h.read(proxyConfig), -1) {
		names = append(names, match[1])
	}
	return strings.Join(names, " ")
}

func TestAPIProxiesFollowTheControlPlane(t *testing.T) {
	s := newSite(t, "api_proxy_enabled=true")
	hosts, controlPlane, token := s.start("cp-1")
	first, second, worker := hosts[0], s.add("cp-2"), s.add("worker-1")
	must(t, worker.join(token, withFact("api_servers", "cp-1="+first.address+",ours=192.0.2.9")))
	must(t, errorOf(worker.apply(withRelease(s.build("", "api_proxy_enabled=true", "kubelet_options=--max-pods=60")))))
	must(t, worker.maintain(first))
	expectEqual(t, worker.proxied(), "cp-1 ours")

	must(t, second.join(controlPlane, inControlPlane))
	expectError(t, second.remove("cp-1"), problem.ErrRefused, "the workers may know only cp-1")
	must(t, worker.maintain(first))
	expectEqual(t, worker.proxied(), "cp-1 ours cp-2")

	s.edit(func() {
		s.objects[serversPath] = regexp.MustCompile(`\d{4}-`).ReplaceAll(s.objects[serversPath], []byte("2000-"))
	})
	must(t, second.remove("cp-1"))
	must(t, worker.maintain(second))
	expectEqual(t, worker.proxied(), "ours cp-2")
	if settings := worker.read(settingsFile); strings.Contains(settings, first.address) {
		t.Errorf("the settings still name the removed node:\n%s", settings)
	}

	// The changes have cost no generation, and the earlier one has them too.
	must(t, errorOf(worker.agent().Rollback(t.Context(), "", node.ChangeOptions{})))
	expectEqual(t, worker.proxied(), "ours cp-2")
	worker.expectWhole(first)
}

func TestFollowingTheControlPlaneChangesNothingElse(t *testing.T) {
	const kubeletConfig = "/etc/kubernetes/kubelet-config.yaml"
	s := newSite(t, "api_proxy_enabled=true")
	hosts, _, token := s.start("cp-1")
	first, worker := hosts[0], s.add("worker-1")
	must(t, worker.join(token))
	// These records are the fixture of format 1.
	record := func(name, value string) {
		s.edit(func() { s.put(serversPath, map[string]any{"data": map[string]string{name: value}}) })
	}

	record("cp-1", `{"format":1,"address":"`+first.address+`","removed":true}`)
	must(t, worker.maintain(first))
	record("other-name", `{"format":1,"address":"`+first.address+`"}`)
	must(t, worker.maintain(first))
	record("cp-2", `{"format":2}`)
	expectError(t, worker.maintain(first), nil, "upgrade it")
	record("cp-2", `{"format":1,"address":"192.0.2.2:1\n  bind :80"}`)
	expectError(t, worker.maintain(first), nil, "no IP address")
	expectEqual(t, worker.proxied(), "cp-1")

	record("cp-2", `{"format":1,"address":"192.0.2.2","added":"2026-01-01T00:00:00Z"}`)
	applied := worker.read(kubeletConfig)
	worker.write(kubeletConfig, "by hand")
	expectError(t, worker.maintain(first), nil, kubeletConfig+" differs")
	expectEqual(t, worker.proxied()+", "+worker.read(kubeletConfig), "cp-1, by hand")
	worker.write(kubeletConfig, applied)
	must(t, worker.maintain(first))
	expectEqual(t, worker.proxied(), "cp-1 cp-2")
}
