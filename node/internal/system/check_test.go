package system

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

func TestVersionSkew(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"gitVersion": "v1.33.4-eks-1"}`)
	}))
	defer server.Close()
	s := newSystem(t, "ctr")
	s.write("/ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	check := func(from, to string) problem.List {
		return s.CheckSkew(t.Context(), from, to, desired.APIServer{URL: server.URL, CAFile: "/ca.crt"})
	}
	wantError(t, check("v1.33.4", "v1.34.0").Err(), "upgrade the control plane first")
	wantError(t, check("", "v1.29.4").Err(), "1.30 or later")
	equal(t, "a worker that catches up", check("v1.30.3", "v1.33.9"), nil)
	equal(t, "a host with no API server to ask", s.CheckSkew(t.Context(), "v1.33.4", "v1.34.0", desired.APIServer{}), nil)

	server.Close()
	equal(t, "a patch release", check("v1.33.4", "v1.33.5"), nil)
	problems := check("v1.33.4", "v1.34.0")
	wantError(t, problems.Err(), "does not answer")
	equal(t, "the hint", problems[0].Hint.Use, "AllowSkew")
	problems = check("", "v1.34.0")
	wantError(t, problems, "skew is not checked")
	equal(t, "an API server that is down forbids a first apply", problems.Failed(), false)
}

func TestUnitIsFoundByTheProgramThatItRuns(t *testing.T) {
	s := newSystem(t)
	s.write("/etc/systemd/system/cleanup.service", "[Service]\nExecStart=/bin/rm -r /var/lib/kubelet /run/containerd\n")
	equal(t, "with no such unit", s.unitOf("kubelet"), "kubelet.service")
	s.write("/etc/systemd/system/node.service", "[Service]\nExecStart=/usr/bin/podman run \\\n  example.com/kubelet:v1@sha256:00\n")
	s.write("/etc/systemd/system/runtime.service", "[Service]\nExecStart=/opt/bin/containerd\n")
	equal(t, "renamed units", []string{s.unitOf("kubelet"), s.unitOf("containerd")}, []string{"node.service", "runtime.service"})
	s.write("/usr/lib/systemd/system/containerd.service", "[Service]\n")
	equal(t, "with a package's unit", s.unitOf("containerd"), "containerd.service")
}

func TestFilesNeedRoomOnlyIfTheyChange(t *testing.T) {
	with := func(digest string) state.Generation {
		return state.Generation{Files: []state.File{{Path: "/opt/bin/kubelet", Entry: disk.Entry{Digest: digest, Size: 60 << 20}}}}
	}
	s := newSystem(t)
	s.free = 100 << 20
	wantError(t, s.Check(t.Context(), with("one"), with("another")).Err(), "153 MiB", "100 MiB free")
	s.free = 0
	equal(t, "no change", s.Check(t.Context(), with("one"), with("one")), nil)
	if v, err := volumeAt(s.root + "/not/made/yet"); err != nil || v.free <= 0 {
		t.Errorf("got %+v, %v", v, err)
	}
}

func TestHostThatLacksAProgramIsRefused(t *testing.T) {
	s := newSystem(t)
	s.write("/sys/fs/selinux/class/file/index", "6")
	must(t, os.RemoveAll(s.root+"/run"))
	problems := s.Check(t.Context(), state.Generation{}, state.Generation{Services: []bundle.Service{{Manifest: manifest}}})
	wantError(t, problems.Err(), "systemd does not run", "policycoreutils", "static pods cannot be watched")
}

func TestKernelWithSELinuxAndNoPolicyNeedsNoLabels(t *testing.T) {
	s := newSystem(t)
	s.write("/sys/fs/selinux/enforce", "0")
	equal(t, "problems", s.Check(t.Context(), state.Generation{}, state.Generation{}), nil)
}
