package bringup_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/agent"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/signed"
)

func TestAWorkerGetsTheClustersSettingsAndNoKeyOfItsControlPlane(t *testing.T) {
	s := newSite(t)
	s.release = s.build("facts: [{name: domain, type: dns, example: a.example.com}]\n", "dns_cluster_domain=((fact:domain))")
	first, worker := s.add("cp-1"), s.add("worker-1")
	result, err := first.init(withFact("domain", "oslo.example.com"), func(o *agent.ApplyOptions) {
		o.ImageMirror, o.PlainHTTP = "registry.example.com/k8s", new(true)
	})
	must(t, err)
	worker.write(settingsFile, "# Ours.\napiVersion: waybill.dev/v1\nkind: Node\nfacts:\n  rack: r7 # By the door.\n")
	must(t, worker.join(result.Tokens[1].Token))
	worker.expectWhole(first)
	expect(t, worker.read(settingsFile), "# Ours.", "rack: r7 # By the door.", "domain: oslo.example.com", "api_server: "+first.endpoint(),
		"imageMirror: registry.example.com/k8s", "plainHTTP: true")
	keys, err := filepath.Glob(worker.path(pki + "*.key"))
	must(t, err)
	expectEqual(t, strings.ReplaceAll(strings.Join(keys, " "), worker.path(pki)+"/", ""), "kube-proxy.key kubelet-client.key")
	for name, object := range s.objects {
		// That is "-----BEGIN" in base64.
		if strings.Contains(name, "/secrets/") && strings.Contains(string(object), "LS0tLS1CRUdJT") {
			t.Errorf("%s holds a key in clear", name)
		}
	}
}

func TestAKubeletThatJoinsByTokenGetsOnlyTheBootstrapToken(t *testing.T) {
	s := newSite(t, "worker_credentials=token", "kube_proxy_runs_as=daemonset")
	hosts, _, token := s.start("cp-1")
	worker := s.add("worker-1")
	must(t, worker.join(token))
	worker.expectWhole(hosts[0])
	id, secret := strings.Split(token, ".")[0], strings.Split(token, ".")[1]
	expect(t, worker.read("/etc/kubernetes/kubelet.kubeconfig"), `token: "`+id+".")
	if strings.Contains(worker.read(settingsFile), secret) || worker.has(pki+"kubelet-client.key") {
		t.Error("the worker keeps the join token, or has a key that it does not use")
	}
}

func TestWithoutALoadBalancerNoNodeDependsOnTheFirst(t *testing.T) {
	s := newSite(t, "api_proxy_enabled=true")
	hosts, controlPlane, token := s.start("cp-1")
	second, worker := s.add("cp-2"), s.add("worker-1")
	must(t, second.join(controlPlane, inControlPlane))
	expect(t, second.read("/etc/kubernetes/admin.conf"), second.endpoint())
	must(t, worker.join(token))
	expect(t, worker.read("/etc/kubernetes/api-proxy/haproxy.cfg"), "server cp-1 "+hosts[0].address, "server cp-2 "+second.address)
}

func TestARefusedJoinChangesNothing(t *testing.T) {
	s := newSite(t)
	hosts, controlPlane, worker := s.start("cp-1")
	h, older := s.add("new"), s.build("", "kube_tag=v1.34.1")
	parts := strings.Split(worker, ".")
	otherCA := strings.Replace(worker, parts[2][:64], strings.Repeat("0", 64), 1)
	otherSecret := strings.Replace(worker, parts[1], strings.Repeat("a", 26), 1)
	for want, test := range map[string]struct {
		kind    error
		token   string
		options []option
	}{
		"copied whole":                {problem.ErrBadInput, worker[:40], nil},
		"it is another cluster":       {problem.ErrRefused, otherCA, nil},
		"does not accept the token":   {problem.ErrRefused, otherSecret, nil},
		"token is for workers":        {problem.ErrBadInput, worker, []option{inControlPlane}},
		"is for control-plane nodes":  {problem.ErrBadInput, controlPlane, nil},
		"sign":                        {problem.ErrRefused, worker, []option{withRelease(built.Labels(t).Write(t))}},
		"cosign.pub":                  {problem.ErrRefused, worker, []option{withKey(signed.NewKey(t))}},
		"another host is in":          {problem.ErrRefused, worker, []option{withFact("node_name", "cp-1")}},
		"must not be newer":           {problem.ErrRefused, worker, []option{withRelease(s.build("", "kube_tag=v1.35.0"))}},
		"that the control plane runs": {problem.ErrRefused, controlPlane, []option{inControlPlane, withRelease(older)}},
		"not an address of this host": {problem.ErrRefused, controlPlane, []option{inControlPlane, withFact("node_ip", "192.0.2.77")}},
		"is taken from the cluster":   {problem.ErrBadInput, controlPlane, []option{inControlPlane, withFact("etcd_members", "a=::1")}},
	} {
		err := h.join(test.token, test.options...)
		expectError(t, err, test.kind, want)
		if err != nil && strings.Contains(err.Error(), parts[1]) {
			t.Errorf("%v quotes the token", err)
		}
		h.expectUntouched()
	}
	expectEqual(t, s.voters(), "cp-1")

	h.write(pki+"ca.crt", hosts[0].read(pki+"front-proxy-ca.crt"))
	expectError(t, h.join(worker), problem.ErrRefused, "belongs to another")
	must(t, os.RemoveAll(h.path("/etc")))
	h.write("/etc/containerd/config.toml", "theirs")
	expectError(t, h.join(controlPlane, inControlPlane), problem.ErrRefused, "/etc/containerd/config.toml")
	if h.has(pki) || h.has(settingsFile) {
		t.Error("the host has been changed")
	}
}

func TestControlPlaneNodesCanJoinAtTheSameTime(t *testing.T) {
	s := newSite(t)
	hosts, token, _ := s.start("cp-1")
	var joins sync.WaitGroup
	others := []*host{s.add("cp-2"), s.add("cp-3")}
	for _, h := range others {
		joins.Go(func() { check(t, h.join(token, inControlPlane)) })
	}
	joins.Wait()
	for _, h := range others {
		h.expectWhole(hosts[0])
		expect(t, s.voters(), h.name)
	}
}

func TestAnAbandonedLearnerIsNamedAndCanBeRemoved(t *testing.T) {
	s := newSite(t)
	hosts, token, _ := s.start("cp-1")
	stuck, next := s.add("cp-2"), s.add("cp-3")
	s.edit(func() { stuck.down, stuck.timeout, next.timeout = true, time.Second, 3*time.Second })
	expectError(t, stuck.join(token, inControlPlane), nil, "copy the data")
	expectError(t, next.join(token, inControlPlane), nil, "the node at "+stuck.address+" has not finished joining")
	must(t, hosts[0].remove(stuck.address))
	next.timeout = 0
	must(t, next.join(token, inControlPlane))
	expectEqual(t, s.voters(), "cp-1 cp-3")
}

func TestAJoinThatFailsBeforeItsFilesTakesItsLearnerBack(t *testing.T) {
	s := newSite(t)
	_, token, _ := s.start("cp-1")
	h := s.add("cp-2")
	h.observe = func(message string) {
		if strings.Contains(message, "as a learner") {
			h.write("/etc/containerd/config.toml", "theirs")
		}
	}
	expectError(t, h.join(token, inControlPlane), problem.ErrRefused, "config.toml")
	expectEqual(t, s.voters(), "cp-1")
}

func TestTheReleasesKubeadmComesFirstAndMustMatch(t *testing.T) {
	s := newSite(t)
	h := s.add("cp-1")
	expectError(t, errorOf(h.init(withRelease(s.build("", "kube_tag=v1.33.0")))), problem.ErrRefused, "needs kubeadm 1.33")
	h.expectUntouched()

	standIn, err := exec.LookPath("kubeadm")
	must(t, err)
	component := built.Tree(t, map[string]string{
		"Chart.yaml": "apiVersion: v2\nname: tools\nversion: 1.0.0\n",
		"component.yaml": "apiVersion: waybill.dev/v1\nkind: Component\n" +
			"hostFiles: [{path: /opt/bin/kubeadm, file: kubeadm.sh, mode: \"0755\"}]\n",
		"kubeadm.sh": "#!/bin/sh\n[ $1 = version ] && echo v1.33.9 || exec " + standIn + " \"$@\"\n",
	})
	s.release = s.build("components: [{chart: "+component+"}]\n", "kube_tag=v1.33.0")
	must(t, errorOf(h.init()))
	h.expectWhole(h)
}

func TestAHostThatHasTheReleaseFromAnImageStillGetsItsCertificates(t *testing.T) {
	s := newSite(t)
	hosts, _, token := s.start("cp-1")
	h := s.add("worker-1")
	must(t, errorOf(h.apply(withKey(s.key), withFact("node_name", "image"), withFact("api_server", hosts[0].endpoint()))))
	must(t, h.join(token))
	h.expectWhole(hosts[0])
}

func TestAJoinReplacesCertificatesThatNoLongerServeTheKubelet(t *testing.T) {
	const own, rotated = pki + "kubelet-client.crt", "/var/lib/kubelet/pki/kubelet-client-current.pem"
	s := newSite(t)
	hosts, _, token := s.start("cp-1")
	h := s.add("worker-1")
	must(t, h.join(token))
	first := h.read(own)
	h.write(rotated, first)
	must(t, h.join(token))
	expectEqual(t, h.read(own)+h.read(rotated), first+first)

	s.edit(func() { h.name = "renamed" })
	must(t, h.join(token))
	if h.read(own) == first || h.has(rotated) {
		t.Error("the kubelet would sign in under its old name")
	}

	// The host moves to another cluster, as the refusal advises.
	h.write(rotated, h.read(own))
	s.edit(func() { hosts[0].down, s.members, s.objects = true, nil, map[string][]byte{} })
	others, _, token := s.start("other")
	expectError(t, h.join(token), problem.ErrRefused, "belongs to another")
	must(t, errors.Join(os.RemoveAll(h.path("/etc/kubernetes")), os.Remove(h.path(settingsFile))))
	must(t, h.join(token))
	h.expectWhole(others[0])
	if h.has(rotated) {
		t.Error("the kubelet would sign in with the certificate from its old cluster")
	}
}

func TestTheNodeOfADeadMachineDoesNotPassForTheNewOnes(t *testing.T) {
	s := newSite(t)
	_, _, token := s.start("cp-1")
	h := s.add("worker-1")
	s.edit(func() {
		s.objects[nodesPath+"/worker-1"] = []byte(`{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`)
		h.down, h.timeout = true, 2*time.Second
	})
	expectError(t, h.join(token), nil, "no kubelet reports")
}

func TestARerunCannotChangeWhatTheCertificatesName(t *testing.T) {
	s := newSite(t)
	hosts, token, _ := s.start("cp-1", "cp-2")
	h, balancer := hosts[0], withFact("api_server", s.add("balancer").endpoint())
	before := h.read(settingsFile)
	expectError(t, errorOf(h.init(balancer)), problem.ErrRefused, "apiserver.crt was not made for")
	expectEqual(t, h.read(settingsFile), before)
	expectError(t, hosts[1].join(token, inControlPlane, withFact("node_name", "other")), problem.ErrRefused, "was not made for other")

	must(t, errorOf(h.agent().Uninstall(t.Context(), "", node.ChangeOptions{})))
	must(t, errorOf(h.init(balancer)))
	h.expectWhole(h)
}
