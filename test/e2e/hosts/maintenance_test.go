//go:build e2e

package hosts_test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/internal/etcd"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

const (
	pkiFolder = "/etc/kubernetes/pki/"
	oneDay    = 24 * time.Hour
)

// A managedHost has the real agent, which works on the host's folder and so starts no service. The test stands in for the kubelet.
type managedHost struct {
	*host
	agent string
	pods  map[string]*exec.Cmd
}

func newManagedHost(t *testing.T, agent string, release *built.Release, group string, facts hostfiles.Facts) *managedHost {
	t.Helper()
	h := &managedHost{host: newHost(t, hostfiles.Fill(t, release, group, facts)), agent: agent, pods: map[string]*exec.Cmd{}}
	settings := fmt.Sprintf("apiVersion: waybill.dev/v1\nkind: Node\nnoVerify: true\ngroup: %s\nfacts:\n", group)
	for name, value := range facts {
		settings += fmt.Sprintf("  %s: %q\n", name, value)
	}
	h.write("/etc/waybill/node.yaml", settings, 0o600)
	return h
}

// background starts the agent. The result waits for it, checks its exit code and returns all that it printed.
func (h *managedHost) background(args ...string) (wait func(code int) string) {
	h.t.Helper()
	var output bytes.Buffer
	cmd := h.command("etcd", append(append([]string{h.agent}, args...), "--root="+h.root)...)
	cmd.Stdout, cmd.Stderr = &output, &output
	must(h.t, cmd.Start())
	return func(code int) string {
		h.t.Helper()
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != code {
			h.t.Fatalf("%q: %v, want exit code %d\n%s", args, err, code, &output)
		}
		return output.String()
	}
}

func (h *managedHost) exits(code int, args ...string) string {
	h.t.Helper()
	return h.background(args...)(code)
}

func (h *managedHost) start(names ...string) {
	h.t.Helper()
	for _, name := range names {
		h.pods[name] = h.startPod(newest, name)
	}
}

func (h *managedHost) stop() {
	for name, cmd := range h.pods {
		must(h.t, cmd.Process.Kill())
		eventually(h.t, name+" has ended", func() bool { return errors.Is(cmd.Process.Kill(), os.ErrProcessDone) })
	}
	clear(h.pods)
}

func (h *managedHost) startAndAwait(names ...string) {
	h.t.Helper()
	for _, name := range names {
		h.start(name)
		h.awaitPod(name)
	}
}

// restore runs a restore, and stops the pods when their manifests have gone.
func (h *managedHost) restore(args ...string) string {
	h.t.Helper()
	wait := h.background(append([]string{"snapshot", "restore"}, args...)...)
	eventually(h.t, "etcd's manifest has gone", func() bool {
		_, err := os.Stat(h.path("/etc/kubernetes/manifests/etcd.yaml"))
		return err != nil
	})
	h.stop()
	return wait(0)
}

func (h *managedHost) save() string {
	h.t.Helper()
	return regexp.MustCompile(`(?m)^/\S+\.db$`).FindString(h.exits(0, "snapshot", "save"))
}

// age makes a certificate one that was issued for a year, and has that long left.
func (h *host) age(issuer *host, name string, left time.Duration) {
	h.t.Helper()
	ca, err := tls.LoadX509KeyPair(issuer.path(pkiFolder+"ca.crt"), issuer.path(pkiFolder+"ca.key"))
	must(h.t, err)
	pair, err := tls.LoadX509KeyPair(h.path(pkiFolder+name+".crt"), h.path(pkiFolder+name+".key"))
	must(h.t, err)
	old := pair.Leaf
	old.NotAfter = time.Now().Add(left)
	old.NotBefore = old.NotAfter.Add(-365 * oneDay)
	der, err := x509.CreateCertificate(rand.Reader, old, ca.Leaf, old.PublicKey, ca.PrivateKey)
	must(h.t, err)
	h.write(pkiFolder+name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), 0o644)
}

func TestAClusterOutlivesItsCertificatesAndItsData(t *testing.T) {
	agent, b := tool.Build(t, "waybill-node"), built.Labels(t, "kubelet_serving_certificates=true", "node_cidr_mask_size=25")
	const server = "https://192.0.2.1:6443"
	h := newManagedHost(t, agent, b, "control-plane", hostfiles.Facts{"node_name": "cp-1", "node_ip": "192.0.2.1", "api_server": server})
	worker := newManagedHost(t, agent, b, "worker", hostfiles.Facts{"node_name": "worker-1", "node_ip": "192.0.2.2", "api_server": server})
	connect(h.host, worker.host)

	// kubeadm issues certificates that last a second.
	h.write("/run/short.yaml", h.read("/etc/kubernetes/kubeadm.yaml")+"certificateValidityPeriod: 1s\n", 0o644)
	h.run(newest, "kubeadm", "init", "phase", "certs", "all", "--config=/run/short.yaml")
	h.run(newest, "kubeadm", "init", "phase", "kubeconfig", "all", "--config=/run/short.yaml")
	for _, node := range []*managedHost{h, worker} {
		node.certify(h.host, newest, map[*managedHost]string{h: "cp-1", worker: "worker-1"}[node])
		node.exits(0, "apply", b.Write(t), "--adopt")
	}
	h.age(h.host, "kubelet-client", -oneDay)
	time.Sleep(2 * time.Second)
	for _, command := range []string{"check", "status"} {
		output := h.exits(3, command)
		h.expect(output, "/etc/kubernetes/scheduler.conf: the certificate expired on")
		h.expect(output, "run waybill-node renew")
	}
	h.expect(h.exits(0, "renew"), "restart: kubelet.service, etcd, kube-apiserver, kube-controller-manager, kube-scheduler")
	h.exits(0, "check")
	if report := h.run(newest, "kubeadm", "certs", "check-expiration", kubeadmConfig); strings.Count(report, " 364d ") != 11 {
		t.Errorf("kubeadm does not find 11 certificates that last a year:\n%s", report)
	}
	h.startAndAwait("etcd", "kube-apiserver", "kube-controller-manager")
	h.checkNodeRegistration(newest)
	h.apply(newest, b, "control-plane")

	worker.checkRenewalByRequest(h)
	worker.checkServingRequests(h)
	worker.checkAdviceOnceExpired(h)
	worker.checkKubeletRotates(h)

	// The restart that follows the restore also shows that the extended CAs work, and that workers need not have them at once.
	h.expect(h.exits(0, "renew", "--ca"), "Renewed: /etc/kubernetes/pki/ca.crt")
	h.checkRestore()
	worker.expect(worker.kubectl(newest, "kubelet.kubeconfig", "auth", "whoami"), "system:node:worker-1")
}

func (h *managedHost) checkRenewalByRequest(controlPlane *managedHost) {
	h.t.Helper()
	h.write("/run/node.yaml", "apiVersion: v1\nkind: Node\nmetadata: {name: worker-1}\n"+
		"status: {addresses: [{type: InternalIP, address: 192.0.2.2}, {type: InternalIP, address: 10.254.0.1}]}", 0o644)
	h.expect(h.kubectl(newest, "kubelet.kubeconfig", "create", "--validate=false", "-f", "/run/node.yaml"), "created")
	h.age(controlPlane.host, "kubelet-client", 20*oneDay)
	h.age(controlPlane.host, "kube-proxy", -oneDay)
	h.expect(h.exits(3, "status"), "kubelet-client.crt: the certificate expires on")
	wait := h.background("maintain")
	eventually(h.t, "the control plane approves", func() bool { return strings.Contains(controlPlane.exits(0, "maintain"), "Approved") })
	h.expect(wait(0), "Renewed /etc/kubernetes/pki/kube-proxy.crt")
	if output := h.exits(0, "check"); strings.Contains(output, "certificate") {
		h.t.Errorf("a certificate is left: %s", output)
	}
	h.expect(h.kubectl(newest, "kubelet.kubeconfig", "auth", "whoami"), "system:node:worker-1")
	h.expect(h.kubectl(newest, "kube-proxy.kubeconfig", "auth", "can-i", "watch", "endpointslices"), "yes")
}

// checkServingRequests sends what a kubelet would. The second request has the address of the API's Service.
func (h *managedHost) checkServingRequests(controlPlane *managedHost) {
	h.t.Helper()
	pair, err := tls.LoadX509KeyPair(h.path(pkiFolder+"kubelet-client.crt"), h.path(pkiFolder+"kubelet-client.key"))
	must(h.t, err)
	for name, address := range map[string]string{"own": "192.0.2.2", "reserved": "10.254.0.1"} {
		der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
			Subject:  pkix.Name{CommonName: "system:node:worker-1", Organization: []string{"system:nodes"}},
			DNSNames: []string{"worker-1"}, IPAddresses: []net.IP{net.ParseIP(address)},
		}, pair.PrivateKey)
		must(h.t, err)
		h.write("/run/request.yaml", fmt.Sprintf("apiVersion: certificates.k8s.io/v1\nkind: CertificateSigningRequest\n"+
			"metadata: {name: %s}\n"+
			"spec: {signerName: kubernetes.io/kubelet-serving, usages: [digital signature, server auth], request: %s}",
			name, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))), 0o644)
		h.expect(h.kubectl(newest, "kubelet.kubeconfig", "create", "--validate=false", "-f", "/run/request.yaml"), "created")
	}
	h.expect(controlPlane.exits(0, "maintain"), "10.254.0.1 is reserved for kube-apiserver")
	state := func(name string) string { return controlPlane.kubectl(newest, "admin.conf", "get", "csr", name) }
	eventually(h.t, "the serving certificate is issued", func() bool { return strings.Contains(state("own"), "Approved,Issued") })
	h.expect(state("reserved"), "Pending")
}

// checkAdviceOnceExpired follows the advice for a worker that can no longer sign in.
func (h *managedHost) checkAdviceOnceExpired(controlPlane *managedHost) {
	h.t.Helper()
	h.age(controlPlane.host, "kubelet-client", -oneDay)
	h.expect(h.exits(3, "check"), "run `/etc/kubernetes/node-certificates.sh NODE DIR` on a control-plane node")
	h.certify(controlPlane.host, newest, "worker-1")
	h.expect(h.exits(0, "renew"), "restart: kubelet.service, kube-proxy.service")
	h.exits(0, "check")
}

// checkKubeletRotates starts the real kubelet late in its certificate's life. A runtime that never answers keeps it from going further.
func (h *managedHost) checkKubeletRotates(controlPlane *managedHost) {
	h.t.Helper()
	h.age(controlPlane.host, "kubelet-client", 35*oneDay)
	h.run(tool.System, "/etc/kubernetes/prepare-node.sh")
	must(h.t, os.MkdirAll(h.path("/run/containerd"), 0o755))
	runtime, err := net.Listen("unix", "/proc/"+h.pid+"/root/run/containerd/containerd.sock")
	must(h.t, err)
	defer runtime.Close()
	kubelet := h.command(newest, append([]string{"kubelet"}, h.Args("kubelet")...)...)
	tool.Serve(h.t, kubelet, func() bool { return strings.Contains(h.exits(0, "status", "-o=json"), "kubelet-client-current.pem") })
	must(h.t, kubelet.Process.Kill())
	h.age(controlPlane.host, "kubelet-client", 300*oneDay)
}

func (h *managedHost) checkRestore() {
	h.t.Helper()
	admin := func(args ...string) string { return h.kubectl(newest, "admin.conf", args...) }
	h.expect(h.exits(0, "snapshot", "list"), "/var/lib/etcd-snapshots/scheduled-")
	h.expect(admin("create", "configmap", "precious", "--from-literal=key=value"), "created")
	snapshot := h.save()
	h.expect(admin("delete", "configmap", "precious"), "deleted")
	h.expect(admin("create", "configmap", "later"), "created")
	h.expect(h.restore(snapshot), "The old data is in "+h.path("/var/lib/etcd/before-restore-"))
	h.exits(0, "check")
	h.startAndAwait("etcd", "kube-apiserver")
	h.expect(admin("get", "configmap", "precious", "-o=jsonpath={.data.key}"), "value")
	h.expect(admin("get", "configmap", "later"), "NotFound")
}

func TestThreeMembersRestoreOneSnapshot(t *testing.T) {
	const members = "cp-1=192.0.2.1,cp-2=192.0.2.2,cp-3=192.0.2.3"
	agent, b := tool.Build(t, "waybill-node"), built.Labels(t)
	var hosts []*managedHost
	for i := 1; i <= 3; i++ {
		h := newManagedHost(t, agent, b, "control-plane", hostfiles.Facts{
			"node_name": fmt.Sprint("cp-", i), "node_ip": fmt.Sprint("192.0.2.", i), "etcd_members": members,
			"api_server": "https://192.0.2.1:6443",
		})
		hosts = append(hosts, h)
		if i > 1 {
			h.write(pkiFolder+"etcd/ca.crt", hosts[0].read(pkiFolder+"etcd/ca.crt"), 0o644)
			h.write(pkiFolder+"etcd/ca.key", hosts[0].read(pkiFolder+"etcd/ca.key"), 0o600)
		}
		h.run(newest, "kubeadm", "init", "phase", "certs", "all", kubeadmConfig)
		h.exits(0, "apply", b.Write(t), "--adopt")
	}
	connect(hosts[0].host, hosts[1].host, hosts[2].host)
	etcdctl := func(h *managedHost, args string) string {
		h.awaitPod("etcd")
		return h.run("etcd", "sh", "-c", ". /etc/kubernetes/etcdctl.env && etcdctl "+args)
	}
	for _, h := range hosts {
		h.start("etcd")
	}
	first := hosts[0]
	etcdctl(first, "put key before")
	snapshot := first.save()
	etcdctl(first, "put key after")

	// One at a time, so that restored members run beside old ones. The last has lost its disk.
	for i, h := range hosts {
		if i == 2 {
			h.stop()
			must(t, os.RemoveAll(h.path("/var/lib/etcd")))
			h.exits(0, "snapshot", "restore", snapshot)
		} else {
			h.expect(h.restore(snapshot), "Each of cp-1, cp-2, cp-3 must restore the same file")
		}
		h.start("etcd")
	}
	for _, h := range hosts {
		h.expect(etcdctl(h, "get key"), "before")
	}
	first.expect(first.exits(3, "snapshot", "restore", snapshot), "--bump-revision 2000000000")

	// One member goes on alone. The snapshot then has other members than the running cluster.
	first.restore(snapshot, "--members=cp-1=192.0.2.1")
	first.start("etcd")
	first.expect(etcdctl(first, "get key"), "before")
	first.expect(etcdctl(first, "get key --write-out=json"), `"revision":2000000002`)
	first.expect(first.exits(3, "snapshot", "restore", snapshot), "but the cluster now has cp-1=https://192.0.2.1:2380")
}

func TestEtcdGivesALockAndASnapshot(t *testing.T) {
	for _, set := range []string{tool.Main, "etcd"} {
		address, peer := fmt.Sprint("127.0.0.1:", tool.FreePort(t)), fmt.Sprint("http://127.0.0.1:", tool.FreePort(t))
		tool.Serve(t, tool.Command(t, tool.Path(t, set, "etcd"), "--data-dir="+t.TempDir(), "--listen-client-urls=http://"+address,
			"--advertise-client-urls=http://"+address, "--listen-peer-urls="+peer), tool.Listening(address))
		client, err := etcd.NewClient(etcd.Access{Endpoint: "http://" + address})
		must(t, err)
		_, err = client.TryLock(t.Context(), "lock", "a", time.Minute)
		must(t, err)
		if _, err := client.TryLock(t.Context(), "lock", "b", time.Minute); !errors.Is(err, etcd.ErrLocked) {
			t.Fatalf("a second holder: %v", err)
		}
		unlock, err := client.TryLock(t.Context(), "lock", "a", time.Minute)
		must(t, err)
		must(t, unlock(t.Context()))
		_, err = client.TryLock(t.Context(), "lock", "b", time.Minute)
		must(t, err)

		revision, err := client.Revision(t.Context())
		must(t, err)
		snapshot, err := client.Snapshot(t.Context())
		must(t, err)
		var content bytes.Buffer
		_, err = content.ReadFrom(snapshot)
		must(t, errors.Join(err, snapshot.Close()))
		if int64(content.Len()) != snapshot.Size+32 {
			t.Errorf("a database of %d bytes gives a snapshot of %d", snapshot.Size, content.Len())
		}
		file := t.TempDir() + "/snapshot.db"
		must(t, os.WriteFile(file, content.Bytes(), 0o600))
		if info, err := etcd.ReadSnapshot(file); err != nil || info.Revision != revision || revision < 2 {
			t.Errorf("a member at revision %d gives a snapshot at %d: %v", revision, info.Revision, err)
		}
	}
}
