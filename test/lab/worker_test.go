//go:build lab

package lab_test

import (
	"regexp"
	"strings"
	"testing"
)

// workerUnderPodman has a release with no prefix, so the runtimes must be told of the mirror.
func workerUnderPodman(t *testing.T, l *lab) {
	c, s, r := newCluster(t), l.newSite(t), l.build(t, "1.0.0", newerVersion)
	address := s.publish(r)
	m := l.bootWorker(c, s, "worker-podman", "imageMirror: "+s.prefix)

	refused := m.tryAgent("apply " + address)
	equal(t, "exit code without --adopt", refused.code, 3)
	contains(t, refused.stderr, "/etc/containerd/config.toml", "--adopt")
	m.agent("apply --adopt " + address)
	equal(t, "signature checked", m.status().Verified, true)
	c.waitReady(m, newerVersion)
	equal(t, "podman's containers", m.run("podman ps --format '{{.Names}}' | sort | xargs"), "kube-proxy kubelet")
	equal(t, "forwarding", m.run("cat /proc/sys/net/bridge/bridge-nf-call-iptables /proc/sys/fs/inotify/max_user_instances | xargs"),
		"1 8192")
	runPodFromRegistry(c, s, m, r)

	// A unit has no HOME, and podman must find the login all the same.
	m.run("systemd-run --wait --pipe --quiet podman pull --quiet " + r.web)
	pulledBy(t, s, "containers")
}

// workerNative has a release whose images are named under the site's prefix.
func workerNative(t *testing.T, l *lab) {
	c, s := newCluster(t), l.newSite(t)
	r := l.build(t, "1.0.0", newerVersion, "use_podman=false", "container_infra_prefix="+s.prefix+"/")
	address := s.publish(r)
	m := l.bootWorker(c, s, "worker-native")

	m.agent("apply --adopt " + address)
	equal(t, "signature checked", m.status().Verified, true)
	c.waitReady(m, newerVersion)
	equal(t, "podman's images", m.run("podman images --quiet"), "")
	runPodFromRegistry(c, s, m, r)

	m.run("echo '# by hand' >>/etc/kubernetes/kube-proxy.kubeconfig")
	equal(t, "exit code of check", m.try("waybill-node check").code, 3)
	kubelet, proxy := m.runs("kubelet"), m.runs("kube-proxy")
	m.agent("check --repair")
	m.run("waybill-node check")
	equal(t, "the kubelet runs on", m.runs("kubelet") == kubelet, true)
	equal(t, "kube-proxy runs on", m.runs("kube-proxy") == proxy, false)
}

// runPodFromRegistry takes away the image that the agent preloaded, so that the kubelet and containerd must pull it.
func runPodFromRegistry(c *cluster, s *site, m *machine, r release) {
	_, digest, _ := strings.Cut(r.web, "@")
	m.run("ctr -n k8s.io images remove --sync $(ctr -n k8s.io images list | awk '$3 == \"" + digest + "\" {print $1}')")
	s.asked()
	c.serveWeb(m, r.web)
	pulledBy(c.t, s, "containerd")
}

func pulledBy(t *testing.T, s *site, agent string) {
	t.Helper()
	if asked := s.asked(); !regexp.MustCompile(`(?m)^` + agent + `/.*/web/blobs/`).MatchString(asked) {
		t.Fatalf("%s has not pulled the image from the site, which was asked:\n%s", agent, asked)
	}
}

// fromAnArchive has no registry at all. The power goes while podman takes an image, and in the end the release is uninstalled.
func fromAnArchive(t *testing.T, l *lab) {
	c, r := newCluster(t), l.build(t, "1.0.0", newerVersion)
	m := l.boot(t, "worker-archive", c.worker("worker-archive"), files{"/root/platform.tar": l.archive(t, r)})
	const settings = "stat -c '%u %g %a' /etc/containerd/config.toml; cat /etc/containerd/config.toml"
	original := m.run("chown 1:2 /etc/containerd/config.toml; sync; " + settings)

	m.freezeApply("--adopt /root/platform.tar", `until [ -s /var/lib/containers/storage/overlay-images/images.json ]; do sleep 0.1; done`)
	m.cutPower()
	m.powerOn()
	equal(t, "settings after the cut", m.run(settings), original)

	m.agent("apply --adopt /root/platform.tar")
	c.waitReady(m, newerVersion)
	c.serveWeb(m, r.web)

	m.agent("uninstall")
	equal(t, "settings after uninstalling", m.run(settings), original)
	equal(t, "units", m.run("systemctl is-active containerd kubelet kube-proxy | xargs || :"), "active inactive inactive")
	equal(t, "leftovers", m.run("podman images --quiet; find /etc/systemd /opt -name '*kube*' -o -name '*waybill*'"), "")
	equal(t, "pins", m.pinned(), "")
}

// pinned returns the images that the kubelet is told to keep, without digests.
func (m *machine) pinned() string {
	return m.run(`ctr -n k8s.io images list --quiet 'labels."io.cri-containerd.pinned"==pinned' | cut -d @ -f 1 | sort | xargs`)
}
