package system

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
)

func TestVersionSkew(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"gitVersion": "v1.33.4-eks-1"}`)
	}))
	defer server.Close()
	s := newSystem(t, "ctr")
	s.write(clusterCA, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	worker := func(version string) state.Generation {
		return state.Generation{Kubernetes: version, Facts: []state.Fact{{Name: "api_server", Value: server.URL}}}
	}
	controlPlane := func(version string) state.Generation {
		return state.Generation{Kubernetes: version, Services: []bundle.Service{{Name: "kube-apiserver", Manifest: manifest}}}
	}
	wantError(t, s.Check(t.Context(), worker("v1.33.4"), worker("v1.34.0")).Err(), "upgrade the control plane first")
	wantError(t, s.Check(t.Context(), state.Generation{}, worker("v1.29.4")).Err(), "1.30 or later")
	equal(t, "a worker that catches up", s.Check(t.Context(), worker("v1.30.3"), worker("v1.33.9")), nil)
	equal(t, "one minor of the control plane", s.Check(t.Context(), controlPlane("v1.33.4"), controlPlane("v1.34.0")), nil)

	server.Close()
	stored := worker("v1.32.3")
	stored.Number = 1
	equal(t, "a rollback", s.Check(t.Context(), worker("v1.33.4"), stored), nil)
	equal(t, "a patch release", s.Check(t.Context(), worker("v1.33.4"), worker("v1.33.5")), nil)
	wantError(t, s.Check(t.Context(), worker("v1.33.4"), worker("v1.34.0")).Err(), "does not answer", "--allow-skew")
	problems := s.Check(t.Context(), state.Generation{}, worker("v1.34.0"))
	wantError(t, problems, "skew is not checked")
	equal(t, "an API server that is down forbids a first apply", problems.Failed(), false)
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
	s.write("/sys/fs/selinux/enforce", "1")
	must(t, os.RemoveAll(s.root+"/run"))
	problems := s.Check(t.Context(), state.Generation{}, state.Generation{Services: []bundle.Service{{Manifest: manifest}}})
	wantError(t, problems.Err(), "systemd does not run", "policycoreutils", "static pods cannot be watched")
}
