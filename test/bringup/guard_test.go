package bringup_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/agent"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

const (
	encryptionOn      = "/etc/kubernetes/apiserver/encryption-on.yaml"
	encryptionPrepare = "/etc/kubernetes/apiserver/encryption-prepare.yaml"
)

// certifyByHand gives a host certificates as kubeadm leaves them: the key for ServiceAccounts comes last, unless it was copied there.
func (h *host) certifyByHand(from *host, copied bool) {
	must(h.t, os.CopyFS(h.path(pki), os.DirFS(from.path(pki))))
	age := -time.Second
	if copied {
		age = time.Second
	}
	made := time.Now()
	must(h.t, os.Chtimes(h.path(pki+"apiserver.crt"), made, made))
	must(h.t, os.Chtimes(h.path(pki+"sa.key"), made, made.Add(-age)))
}

func TestInitStartsNoSecondEtcd(t *testing.T) {
	s := newSite(t)
	hosts, _, token := s.start("cp-1", "cp-2")
	first, worker, fresh := hosts[0], s.add("worker-1"), s.add("cp-3")
	must(t, worker.join(token))
	expectError(t, errorOf(fresh.init(withFact("api_server", first.endpoint()))), problem.ErrRefused, "already answers")
	fresh.expectUntouched()
	expectError(t, errorOf(hosts[1].init()), problem.ErrRefused, "holds the data of an etcd")
	expectError(t, errorOf(worker.init(inControlPlane)), problem.ErrRefused, "keys of a cluster")
	fresh.certifyByHand(first, true)
	expectError(t, errorOf(fresh.init()), problem.ErrRefused, "keys of a cluster")

	s.edit(func() { first.down = true })
	must(t, os.RemoveAll(first.path("/var/lib/etcd")))
	expectError(t, errorOf(first.init()), problem.ErrRefused, "a new etcd would be empty")
	expectEqual(t, s.voters(), "cp-1 cp-2")
}

func TestInitUsesASitesOwnCA(t *testing.T) {
	s := newSite(t)
	hosts, _, _ := s.start("other")
	s.edit(func() { hosts[0].down, s.members = true, nil })
	h := s.add("cp-1")
	for _, name := range []string{"ca.crt", "ca.key"} {
		h.write(pki+name, hosts[0].read(pki+name))
	}
	must(t, errorOf(h.init()))
	expectEqual(t, h.read(pki+"ca.crt"), hosts[0].read(pki+"ca.crt"))
	h.expectWhole(h)
}

func TestAPlainApplyStartsNoSecondEtcd(t *testing.T) {
	s := newSite(t)
	hosts, _, _ := s.start("cp-1")
	first, proxied := hosts[0], s.build("", "api_proxy_enabled=true")
	silent := s.add("silent") // Nothing answers at its address.
	for i, test := range []struct {
		want    string
		copied  bool
		options func(h *host) []option
	}{
		{"the cluster already answers", false, func(*host) []option { return []option{withFact("api_server", first.endpoint())} }},
		{"got its keys from another", true, func(*host) []option { return nil }},
		{"api_servers lists other nodes", false, func(h *host) []option {
			return []option{withRelease(proxied), withFact("api_servers", "a="+silent.address+",b="+h.address)}
		}},
		{"the cluster already answers", false, func(h *host) []option {
			return []option{
				withRelease(proxied), withFact("api_servers", "cp-1="+first.address), withFact("etcd_members", h.name+"="+h.address),
			}
		}},
		{"already runs one without it", true, func(h *host) []option {
			return []option{withFact("etcd_members", "cp-1="+first.address+","+h.name+"="+h.address)}
		}},
		// These are the ways to set a control plane up by hand.
		{"", false, func(*host) []option { return nil }},
		{"", true, func(h *host) []option { return []option{withFact("api_server", h.endpoint())} }},
		{"", true, func(h *host) []option { return []option{withFact("etcd_members", h.name+"="+h.address)} }},
		{"", true, func(h *host) []option {
			return []option{withFact("etcd_members", "a="+silent.address+","+h.name+"="+h.address)}
		}},
		{"", true, func(h *host) []option {
			return []option{
				withFact("api_server", first.endpoint()), withFact("etcd_cluster_state", "existing"),
				withFact("etcd_members", "cp-1="+first.address+","+h.name+"="+h.address),
			}
		}},
	} {
		h := s.add("node-" + string(rune('a'+i)))
		s.edit(func() { h.down = true })
		h.certifyByHand(first, test.copied)
		common := []option{inControlPlane, withKey(s.key), withFact("api_server", silent.endpoint())}
		_, err := h.apply(append(common, test.options(h)...)...)
		if test.want == "" {
			check(t, err)
			continue
		}
		expectError(t, err, problem.ErrRefused, test.want)
		if h.has(etcdManifest) {
			t.Errorf("%s: etcd is installed", test.want)
		}
	}
}

func TestEtcdGoesTo36OnlyFromARepaired35(t *testing.T) {
	s := newSite(t, "etcd_tag=v3.5.21")
	hosts, _, _ := s.start("cp-1")
	h, latest := hosts[0], s.build("")
	expectError(t, errorOf(h.apply(withRelease(latest))), problem.ErrRefused, "3.5.26")
	must(t, errorOf(h.apply(withRelease(s.build("", "etcd_tag=v3.5.33")))))
	must(t, errorOf(h.apply(withRelease(latest))))
}

func TestEncryptionIsTurnedOnInTwoStepsWithOneKey(t *testing.T) {
	s := newSite(t)
	first, second := s.add("cp-1"), s.add("cp-2")
	result, err := first.init(withFact("encryption_state", "off"))
	must(t, err)
	must(t, second.join(result.Tokens[0].Token, inControlPlane))
	prepare, on := withRelease(s.build("", "secrets_encryption=prepare")), withRelease(s.build("", "secrets_encryption=on"))
	for _, h := range []*host{first, second} {
		expectError(t, errorOf(h.apply(on)), problem.ErrRefused, "before the others can read them")
		must(t, errorOf(h.apply(prepare, func(o *agent.ApplyOptions) { o.DryRun = true })))
		if h.has(encryptionOn) || h.has(encryptionPrepare) {
			t.Errorf("%s has a key already", h.name)
		}
		must(t, errorOf(h.apply(prepare)))
		must(t, errorOf(h.apply(on)))
		expectError(t, errorOf(h.apply()), problem.ErrRefused, "could not read its Secrets")
	}
	text := first.read(encryptionOn)
	expectEqual(t, second.read(encryptionOn), text)
	if other := first.read(encryptionPrepare); strings.Index(text, "secretbox") > strings.Index(text, "identity") ||
		strings.Index(other, "secretbox") < strings.Index(other, "identity") {
		t.Errorf("the providers are in the wrong order:\n%s\n%s", text, other)
	}

	first.write(pki+"sa.key", first.read(pki+"ca.key"))
	must(t, errorOf(first.apply(on)))
	expectEqual(t, first.read(encryptionOn), text)
}

func TestAnEncryptionFileOfTheSitesOwnIsKeptAndHandedOn(t *testing.T) {
	const theirs = "/etc/kubernetes/apiserver/kms.yaml"
	s := newSite(t, "kubeapi_options=--encryption-provider-config="+theirs)
	first, second := s.add("cp-1"), s.add("cp-2")
	first.write(theirs, "their keys")
	result, err := first.init()
	must(t, err)
	must(t, second.join(result.Tokens[0].Token, inControlPlane))
	expectEqual(t, second.read(theirs), "their keys")
	expectError(t, errorOf(first.apply(withRelease(s.build("")))), problem.ErrRefused, "has other keys")
}

func TestNoRollbackOrApplyLeavesEncryptedSecretsUnreadable(t *testing.T) {
	s := newSite(t)
	h := s.add("cp-1")
	must(t, errorOf(h.init(withFact("encryption_state", "off"))))
	rollBack := func(force bool) error {
		return errorOf(h.agent().Rollback(t.Context(), "", node.ChangeOptions{Force: force}))
	}
	prepare, on := withRelease(s.build("", "secrets_encryption=prepare")), withRelease(s.build("", "secrets_encryption=on"))
	must(t, errorOf(h.apply(prepare)))
	must(t, errorOf(h.apply(on)))
	s.edit(func() { s.encrypted = true })
	must(t, rollBack(false))
	expectError(t, rollBack(false), problem.ErrRefused, "etcd holds encrypted Secrets")
	expectError(t, errorOf(h.apply()), problem.ErrRefused, "etcd holds encrypted Secrets")
	s.edit(func() { s.encrypted = false })
	must(t, rollBack(false))

	must(t, errorOf(h.apply(on, func(o *agent.ApplyOptions) { o.Force = true })))
	expectError(t, rollBack(false), problem.ErrRefused, "could not read its Secrets")
	must(t, rollBack(true))

	must(t, errorOf(h.apply(prepare)))
	s.edit(func() { h.down = true })
	logged := h.messages()
	must(t, rollBack(false))
	expect(t, logged(), "etcd does not say")
}

func TestANodeAddedByHandNeedsTheKeyOfAClusterThatEncrypts(t *testing.T) {
	s := newSite(t)
	hosts, _, _ := s.start("cp-1")
	first, h := hosts[0], s.add("cp-2")
	s.edit(func() { s.encrypted, h.down = true, true })
	h.certifyByHand(first, true)
	options := []option{
		inControlPlane, withKey(s.key), withFact("api_server", first.endpoint()), withFact("etcd_cluster_state", "existing"),
		withFact("etcd_members", "cp-1="+first.address+",cp-2="+h.address),
	}
	expectError(t, errorOf(h.apply(options...)), problem.ErrRefused, "etcd holds encrypted Secrets")
	must(t, errorOf(h.apply(append(options, withFact("encryption_state", "on"))...)))
	expectEqual(t, h.read(encryptionOn), first.read(encryptionOn))
}

func TestAnUninstallPutsBackNoAPIServerThatLacksTheKey(t *testing.T) {
	s := newSite(t)
	h := s.add("cp-1")
	h.write("/etc/kubernetes/manifests/kube-apiserver.yaml",
		"spec: {containers: [{image: 'registry.example.com/kube-apiserver:v1.34.3', command: [kube-apiserver]}]}")
	adopt := func(o *agent.ApplyOptions) { o.Adopt = true }
	must(t, errorOf(h.init(adopt, withFact("encryption_state", "prepare"))))
	must(t, errorOf(h.apply(withFact("encryption_state", "on"))))
	expectError(t, errorOf(h.agent().Uninstall(t.Context(), "", node.ChangeOptions{})), problem.ErrRefused, "could not read its Secrets")
}

func TestNoMemberJoinsANodeThatCouldFoundAnotherEtcd(t *testing.T) {
	s := newSite(t)
	hosts, _, _ := s.start("cp-1")
	h, controlPlane := hosts[0], agent.TokenOptions{ControlPlane: true}
	expectError(t, errorOf(h.agent().Rollback(t.Context(), "", node.ChangeOptions{})), problem.ErrBadInput, "no earlier generation")

	must(t, errorOf(h.apply(withFact("etcd_cluster_state", "new")))) // So it is on a node that was set up by hand.
	expectError(t, errorOf(h.agent().Token(t.Context(), controlPlane)), problem.ErrRefused, "etcd_cluster_state to existing")
	must(t, errorOf(h.agent().Token(t.Context(), agent.TokenOptions{})))
	must(t, errorOf(h.apply(withFact("etcd_cluster_state", "existing"))))
	must(t, errorOf(h.agent().Token(t.Context(), controlPlane)))
}
