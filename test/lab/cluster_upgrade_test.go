//go:build lab

package lab_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// upgraded lists files that differ between the releases of upgradeCluster. Workers have only some.
const upgraded = "/etc/kubernetes/manifests/*.yaml /opt/bin/containerd /opt/bin/kubelet /opt/bin/waybill-node"

// A trap stops a node's agent at some point, for the power to be cut there.
type trap struct {
	*machine
	when string
	// wait is a script that ends at that point.
	wait string
}

// onceReplaced returns a script that waits until a file is replaced. It starts no process meanwhile, so it reacts at once.
func onceReplaced(name string) string {
	return fmt.Sprintf("exec 8<%s 9<> <(:); while [ %[1]s -ef /dev/fd/8 ]; do read -t 0.005 -u 9 || :; done", name)
}

// upgradeCluster rolls out the next minor version of Kubernetes and of etcd, a new containerd and a new agent, and then reboots every node.
// The power is cut on one node during each of these, and the API must answer throughout.
func upgradeCluster(t *testing.T, l *lab) {
	agent, checksum := l.otherAgent(t, "2")
	from, to := programs{olderVersion, olderEtcd, olderContainerd, ""}, current(newerContainerd, agent)
	newer := l.guideRelease(t, "2.0.0", to)
	archive := l.archive(t, newer)
	f := l.followGuide(t, l.guideRelease(t, "1.0.0", from))
	f.awaitWorking(from)
	bundle := f.serve("waybill serve " + archive + " platform-1.0.0.tar --listen " + siteAddress + " --prefix k8s")
	f.together(f.machines, "cat >/etc/systemd/system/lab-witness.service <<'END'\n"+witness(upgraded)+"\nEND\n"+
		"systemctl enable --quiet lab-witness; cksum "+upgraded+" >/root/old")
	stop := f.probeAPI()

	traps := []trap{
		{f.machines[0], "after the manifest of etcd", onceReplaced("/etc/kubernetes/manifests/etcd.yaml")},
		{f.machines[1], "after containerd", onceReplaced("/opt/bin/containerd")},
		{f.machines[2], "after the agent", onceReplaced("/opt/bin/waybill-node")},
		{f.machines[3], "after the kubelet", onceReplaced("/opt/bin/kubelet")},
	}
	seen := f.cutDuring("waybill rollout start "+bundle+" --plain-http --watch --kubeconfig admin.conf", traps...)
	for i, trap := range traps {
		older, newer := trap.run("cat /root/old"), trap.run("cksum "+upgraded)
		t.Logf("%s was cut %s. Mixed files: %t. It started with the new ones: %t.",
			trap.name, trap.when, seen[i].atCut != older && seen[i].atCut != newer, seen[i].atBoot == newer)
		equal(t, "the files of "+trap.name+" at boot are wholly old or new", seen[i].atBoot == older || seen[i].atBoot == newer, true)
		equal(t, "the cut came after a change", seen[i].atCut != older, true)
	}
	f.run("waybill apply " + archive + " --key cosign.pub --kubeconfig admin.conf --image-prefix " + siteAddress + "/k8s")
	f.awaitWorking(to)

	const boot = "cat /proc/sys/kernel/random/boot_id"
	var boots []string
	for _, m := range f.machines {
		boots = append(boots, m.run(boot))
	}
	f.cutDuring("waybill rollout reboot --watch --kubeconfig admin.conf",
		trap{f.machines[1], "while it shuts down", "while systemctl is-active --quiet multi-user.target; do sleep 0.2; done"})
	f.awaitWorking(to)
	stop()
	for i, m := range f.machines {
		equal(t, m.name+" has rebooted", m.run(boot) != boots[i], true)
		equal(t, "digest", m.status().Digest, newer.Digest)
		equal(t, "the agent", m.run("sha256sum </proc/$(systemctl show --value -p MainPID waybill-watch)/exe"), checksum+"  -")
		m.run("waybill-node check")
	}
	for _, m := range f.controlPlane() {
		contains(t, m.run(". /etc/kubernetes/etcdctl.env; etcdctl endpoint status; ls /var/lib/etcd-snapshots"), newerEtcd[1:], "upgrade-")
	}
}

// checksums are those of the upgraded files on a machine that lost its power.
type checksums struct{ atCut, atBoot string }

// cutDuring runs a command at the site that must succeed, and meanwhile cuts the power of each machine whose trap springs.
func (f *fleet) cutDuring(command string, traps ...trap) []checksums {
	sprung := make(chan int, len(traps))
	seen := make([]checksums, len(traps))
	for i, trap := range traps {
		watch := trap.run("systemctl show --value -p MainPID waybill-watch")
		go func() {
			o, _ := trap.exchange(trap.wait+"\nkill -STOP "+watch+" || :\ncksum "+upgraded, 4*patience) // What it saw is checked.
			seen[i].atCut = o.stdout
			sprung <- i
		}()
	}
	var output strings.Builder
	cmd, ended := f.shell("exec "+command), make(chan error, 1)
	cmd.Stdout, cmd.Stderr = &output, &output
	go func() { ended <- cmd.Run() }()
	for cuts := 0; ; cuts++ {
		select {
		case i := <-sprung:
			trap := traps[i]
			trap.cutPower()
			f.t.Logf("The power of %s is cut %s.", trap.name, trap.when)
			trap.powerOn()
			seen[i].atBoot = trap.run("systemctl start lab-witness; cat /run/witness")
		case err := <-ended:
			f.t.Logf("$ %s\n%s", command, &output)
			check(f.t, err)
			equal(f.t, "power cuts", cuts, len(traps))
			return seen
		case <-time.After(2 * patience):
			f.t.Fatalf("%s has not ended", command)
		}
	}
}

// probeAPI writes to the cluster every second, through any API server that answers, until stop is called. A write that none takes fails
// the test.
func (f *fleet) probeAPI() (stop func()) {
	var servers []kubernetes.Interface
	for _, m := range f.controlPlane() {
		config, err := clientcmd.BuildConfigFromFlags("https://"+m.address+":6443", filepath.Join(f.dir, "admin.conf"))
		check(f.t, err)
		// That leaves etcd the time to elect another leader.
		config.Timeout = 10 * time.Second
		servers = append(servers, kubernetes.NewForConfigOrDie(config))
	}
	f.kubectl("create configmap probe")
	ctx, cancel := context.WithCancel(f.t.Context())
	var probing sync.WaitGroup
	probing.Go(func() {
		var writes int
		var slowest time.Duration
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			start := time.Now()
			probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Data: map[string]string{"time": start.String()}}
			if err := writeToAny(ctx, servers, probe); err != nil && ctx.Err() == nil {
				f.t.Errorf("no API server answered at %s: %v", start.Format(time.TimeOnly), err)
			}
			writes, slowest = writes+1, max(slowest, time.Since(start))
		}
		f.t.Logf("The slowest of %d writes took %s.", writes, slowest.Round(100*time.Millisecond))
	})
	f.t.Cleanup(probing.Wait)
	return func() {
		cancel()
		probing.Wait()
	}
}

func writeToAny(ctx context.Context, servers []kubernetes.Interface, object *corev1.ConfigMap) (all error) {
	for _, server := range servers {
		_, err := server.CoreV1().ConfigMaps("default").Update(ctx, object, metav1.UpdateOptions{})
		if err == nil {
			return nil
		}
		all = errors.Join(all, err)
	}
	return all
}
