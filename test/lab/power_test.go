//go:build lab

package lab_test

import (
	"fmt"
	"testing"
)

// The files in which the releases of powerCut differ, in the order in which an apply writes them.
const (
	kubeletConfig = "/etc/kubernetes/kubelet-config.yaml"
	kubeletUnit   = "/etc/systemd/system/kubelet.service"
	proxyBinary   = "/opt/bin/kube-proxy"
	kubeletBinary = "/opt/bin/kubelet"
	differing     = kubeletConfig + " " + kubeletUnit + " " + proxyBinary + " " + kubeletBinary
)

// witness returns a unit that records files as they are when containerd and the kubelet are about to start.
func witness(names string) string {
	return `[Unit]
Before=containerd.service kubelet.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c 'cksum ` + names + ` >/run/witness'
[Install]
WantedBy=multi-user.target`
}

// A side is a release, with the checksums and the sizes of its files on the machine.
type side struct {
	release
	address, kubernetes string
	checksums, sizes    string
}

func powerCut(t *testing.T, l *lab) {
	c, s := newCluster(t), l.newSite(t)
	m := l.bootWorker(c, s, "worker-power", "imageMirror: "+s.prefix)
	m.run("cat >/etc/systemd/system/lab-witness.service <<'END'\n" + witness(differing) + "\nEND\nsystemctl enable lab-witness")
	newSide := func(version, kubernetes string, labels ...string) *side {
		r := l.build(t, version, kubernetes, append(labels, "use_podman=false")...)
		return &side{release: r, address: s.publish(r), kubernetes: kubernetes}
	}
	const suites = "kubelet_tls_cipher_suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
	older := newSide("1.0.0", olderVersion)
	newer := newSide("2.0.0", newerVersion, suites, "kubelet_options=--max-pods=60")
	broken := newSide("2.0.1", newerVersion, suites, "kubelet_options=--no-such-option=1")
	settle := func(on *side) {
		m.agent("apply --adopt " + on.address)
		on.checksums, on.sizes = m.run("cksum "+differing), m.run("stat -c %s "+differing+"; sync")
	}
	// cut returns whether the files were of neither release when the power went.
	cut := func(when, wait string, to, want *side) bool {
		t.Logf("Cutting the power %s", when)
		sizes := m.freezeApply("--allow-downgrade "+to.address, wait+"\nkill -STOP $agent; stat -c %s "+differing)
		m.cutPower()
		m.powerOn()
		eventually(t, "the change is finished or undone", func() error {
			// The boot must be over, or the unit may be inactive because it has yet to start.
			state := m.try("systemctl is-system-running --wait >/dev/null || :; systemctl is-active waybill-resume").stdout
			if state != "inactive" {
				return fmt.Errorf("waybill-resume.service is %s", state)
			}
			return nil
		})
		c.waitReady(m, want.kubernetes)
		equal(t, "the files before the kubelet started", m.run("cat /run/witness"), want.checksums)
		status := m.status()
		equal(t, "digest", status.Digest, want.Digest)
		equal(t, "unfinished", status.Unfinished, "")
		equal(t, "pending restarts", status.PendingRestarts, "[]")
		m.run("waybill-node check; sync")
		return sizes != older.sizes && sizes != newer.sizes
	}
	replaced := func(name string) string {
		return "ln -f " + name + " /root/before; while [ " + name + " -ef /root/before ]; do :; done"
	}

	settle(older)
	cut("while a binary is being stored", "until [ -s /var/lib/waybill/releases/platform/blobs/.waybill-partial ]; do :; done",
		newer, older)
	settle(newer)
	equal(t, "mixed files", cut("after the first file", replaced(kubeletConfig), older, older), true)
	equal(t, "mixed files", cut("between the two binaries", replaced(proxyBinary), newer, newer), true)
	cut("after the last file, with the restarts pending", replaced(kubeletBinary), older, older)
	equal(t, "mixed files", cut("on the way back from a broken release",
		replaced(kubeletBinary)+"\n"+replaced(kubeletBinary), broken, older), true)
	c.serveWeb(m, older.web)
}

// freezeApply starts an apply, runs a script that waits for some point in it, and stops the agent there.
// The script has the agent's process in $agent, and its output is returned.
func (m *machine) freezeApply(arguments, script string) string {
	m.t.Helper()
	return m.run(fmt.Sprintf("waybill-node apply --timeout %s %s >/root/apply.log 2>&1 &\nagent=$!\n%s\nkill -STOP $agent",
		patience, arguments, script))
}
