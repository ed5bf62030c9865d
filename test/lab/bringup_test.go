//go:build lab

package lab_test

import (
	"strings"
	"testing"
)

// bringUp follows docs/cluster.md. It then restores a snapshot, as docs/maintenance.md says, and replaces a control-plane node.
func bringUp(t *testing.T, l *lab) {
	p := current(olderContainerd, "")
	f := l.followGuide(t, l.guideRelease(t, "1.0.0", p))
	f.awaitWorking(p)
	f.together(f.machines, "waybill-node check")

	const password, plain = "correct-horse-battery-staple", "text-of-a-config-map"
	f.kubectl("create secret generic login --from-literal password=" + password)
	f.kubectl("create configmap settings --from-literal text=" + plain)
	f.machines[0].run("waybill-node snapshot save; cp /var/lib/etcd-snapshots/manual-*.db /root/saved.db")
	f.kubectl("delete secret login")
	f.kubectl("create configmap later")
	f.run("scp root@cp-1:saved.db .; scp saved.db root@cp-2:; scp saved.db root@cp-3:")
	f.together(f.controlPlane(), "waybill-node snapshot restore /root/saved.db")
	equal(t, "the deleted Secret", f.kubectl("get secret login --output jsonpath={.data.password} | base64 -d"), password)
	equal(t, "the later object", f.kubectl("get configmap later --ignore-not-found"), "")
	f.awaitWorking(p)
	for _, m := range f.controlPlane() {
		holding := func(text string) string {
			return m.try("grep -rlF '" + text + "' /var/lib/etcd /var/lib/etcd-snapshots /root/saved.db").stdout
		}
		contains(t, holding(plain), "/var/lib/etcd/member/snap/db", "/root/saved.db")
		equal(t, "files with a Secret in clear", holding(password)+holding("PRIVATE KEY"), "")
	}

	t.Log("A control-plane node dies, and joins again with none of its data.")
	first, last := f.machines[0], f.machines[2]
	last.cutPower()
	eventually(t, "cp-3 is removed", func() error { return first.try("waybill-node remove cp-3").err() })
	last.powerOn()
	last.run("waybill-node uninstall; mv /var/lib/etcd /root/etcd.old")
	_, join, _ := strings.Cut(first.run("waybill-node token --control-plane"), "waybill-node join")
	f.run("ssh root@cp-3 ./waybill-node join" + join)
	f.awaitWorking(p)
	for _, m := range f.machines {
		eventually(t, "the API proxy of "+m.name+" has cp-3 again", func() error {
			return m.try("waybill-node status -o json | grep -F cp-3=" + last.address + "; waybill-node check").err()
		})
	}
}
