package node

import (
	"os"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/bundle/transition"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/test/errkind"
)

const (
	etcdPodPath = "/etc/kubernetes/manifests/etcd.yaml"
	dataFile    = state.Folder + "/data.json"
)

func etcdRelease(t testing.TB, name, version, data string) *testRelease {
	return newRelease(t, name, version).file(etcdPodPath, 0o600, data).
		service(bundle.Service{Name: "etcd", Manifest: etcdPodPath, DataVersion: data})
}

func withoutEtcd(t testing.TB, name, version string) *testRelease {
	return newRelease(t, name, version).file("/etc/"+name, 0o644, version)
}

func TestDataVersionOutlastsItsRelease(t *testing.T) {
	for way, leave := range map[string]func(h *testHost){
		"uninstalled": func(h *testHost) { h.mustUninstall("") },
		"dropped":     func(h *testHost) { h.mustApply(withoutEtcd(h.t, "a", "2"), defaults()) },
		"dropped by an older agent, then uninstalled": func(h *testHost) {
			h.mustApply(withoutEtcd(h.t, "a", "2"), defaults())
			must(h.t, os.RemoveAll(h.path(dataFile)))
			h.mustUninstall("")
		},
		"dropped from every generation": func(h *testHost) {
			for _, version := range []string{"2", "3", "4", "5"} {
				h.mustApply(withoutEtcd(h.t, "a", version), defaults())
			}
		},
	} {
		for _, name := range []string{"a", "b"} {
			t.Run(way+"/"+name, func(t *testing.T) {
				h := newHost(t)
				h.mustApply(etcdRelease(t, "a", "1", "3.6"), defaults())
				leave(h)
				h.refuses(etcdRelease(t, name, "9", "3.5"), alongside(), errkind.Refused,
					"3.6 has rewritten its data", "wiped", "use Force")
				h.refuses(etcdRelease(t, name, "9", "3.8"), alongside(), errkind.Refused, "3.7 first", "wiped", "use Force")
				h.mustApply(etcdRelease(t, name, "9", "3.5"), with(func(o *ApplyOptions) { o.Alongside, o.Force = true, true }))
				h.mustUninstall(name)
				result := h.mustApply(etcdRelease(t, "c", "1", "3.6"), alongside())
				equal(t, "after forcing", result.Irreversible, []transition.DataChange{{Service: "etcd", From: "3.5", To: "3.6"}})
			})
		}
	}
}

func TestDataThatIsGivenBackHasTheOriginalsVersion(t *testing.T) {
	h := newHost(t)
	h.write(etcdPodPath, 0o600, "spec: {containers: [{image: 'etcd:3.5.21'}]}")
	h.mustApply(etcdRelease(t, "a", "1", "3.6"), adopting())
	_, err := h.Uninstall(t.Context(), "", ChangeOptions{Force: true})
	must(t, err)
	must(t, os.Remove(h.path(etcdPodPath)))
	equal(t, "steps", h.mustApply(etcdRelease(t, "a", "1", "3.5"), defaults()).Irreversible, []transition.DataChange{})
}

func TestDataVersionOutlastsAnUninstallKilledAtAnyWrite(t *testing.T) {
	for n, killed := 0, true; killed; n++ {
		h := newHost(t)
		h.mustApply(etcdRelease(t, "a", "1", "3.6"), defaults())
		writes := 0
		h.store.Disk.Before = func(_, _ string) error {
			writes++
			if writes > n {
				return errInjected
			}
			return nil
		}
		_, err := h.Uninstall(t.Context(), "", ChangeOptions{})
		killed, h.store.Disk.Before = err != nil, nil
		h.mustUninstall("")
		h.refuses(etcdRelease(t, "b", "1", "3.5"), defaults(), errkind.Refused, "3.6 has rewritten its data")
	}
}

func TestFormatOfDataVersions(t *testing.T) {
	for content, want := range map[string]struct {
		code  errkind.Kind
		words string
	}{
		`{"version": 1, "services": {"etcd": "3.6"}}`: {errkind.Refused, "3.6 has rewritten its data"},
		`{"version": 2, "services": []}`:              {errkind.BadInput, "upgrade waybill-node"},
		`{"version": 1, "serv`:                        {errkind.BadInput, "data.json: it is damaged"},
		`{}`:                                          {errkind.BadInput, "data.json: it is damaged"},
	} {
		h := newHost(t)
		h.write(dataFile, 0o600, content)
		h.refuses(etcdRelease(t, "a", "1", "3.5"), defaults(), want.code, want.words)
	}
}
