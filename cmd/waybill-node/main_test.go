package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	ggcr "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/standin"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"waybill-node": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:   "testdata",
		Setup: setUp,
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "requests": requests, "expand": expand},
	})
}

// exits runs waybill-node and checks its exit code: exits CODE ARGUMENT...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if exit, ok := ts.Exec("waybill-node", args[1:]...).(*exec.ExitError); ok { //nolint:errorlint // Exec does not wrap.
		code = exit.ExitCode()
	}
	if fmt.Sprint(code) != args[0] {
		ts.Fatalf("got exit code %d, want %s", code, args[0])
	}
}

// expand copies a file with its variables filled in: expand FROM TO
func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

// requests checks that a registry was asked something since the last call.
func requests(ts *testscript.TestScript, negated bool, _ []string) {
	if count := ts.Value("requests").(*atomic.Int64).Swap(0); (count == 0) != negated {
		ts.Fatalf("got %d requests", count)
	}
}

// setUp puts two versions of a release into the folders v1 and v2, and into a registry as $V1 and $V2.
// $PRIVATE is $V1 behind the authority in ca.pem.
func setUp(env *testscript.Env) error {
	count := &atomic.Int64{}
	env.Values["requests"] = count
	serve := func(handler http.Handler) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			count.Add(1)
			handler.ServeHTTP(w, r)
		}))
		env.Defer(server.Close)
		return server.Listener.Addr().String()
	}
	images := standin.New(standin.Options{Files: map[string]map[string][]byte{"kubelet": {"/kubelet": []byte("stand-in kubelet\n")}}})
	image := bundle.Naming{Layout: bundle.PathLayout}.Image(serve(images)+"/kubelet:v1", images.Digest("kubelet", "v1"))
	env.Setenv("MIRROR", serve(images))
	quiet := log.New(io.Discard, "", 0)
	releases := ggcr.New(ggcr.Logger(quiet))
	host := serve(releases)
	private := httptest.NewUnstartedServer(releases)
	private.Config.ErrorLog = quiet
	private.StartTLS()
	env.Defer(private.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw})
	if err := os.WriteFile(env.WorkDir+"/ca.pem", authority, 0o600); err != nil {
		return err
	}
	env.Setenv("REPOSITORY", "oci://"+host+"/k8s/platform-bundle")
	for _, version := range []string{"1", "2"} {
		release, chart, err := pack(version, image)
		if err != nil {
			return err
		}
		if err := registry.WriteFolder(context.Background(), env.WorkDir+"/v"+version, release, chart); err != nil {
			return err
		}
		if err := push("http://"+host+"/v2/k8s/platform-bundle", version, release); err != nil {
			return err
		}
		env.Setenv("V"+version, env.Getenv("REPOSITORY")+"@"+release.Digest().String())
	}
	env.Setenv("PRIVATE", strings.Replace(env.Getenv("V1"), host, private.Listener.Addr().String(), 1))
	count.Store(0)
	return nil
}

func pack(version string, image bundle.Image) (release, chart bundle.Artifact, err error) {
	if chart, err = sample.Chart("platform", version); err != nil {
		return release, chart, err
	}
	const unit = "[Service]\nExecStart=/opt/bin/kubelet\n[Install]\nWantedBy=multi-user.target\n"
	restarts := []string{"kubelet.service"}
	release, err = bundle.Pack(bundle.Metadata{
		Name: "platform", Version: version, Chart: bundle.Chart{Digest: chart.Digest().String()}, Images: []bundle.Image{image},
		NodeGroups: []bundle.NodeGroup{{
			Name: "worker", Role: "worker",
			Facts: []bundle.Fact{
				{Name: "node_name", Type: "name"}, {Name: "password", Type: "text", Secret: true},
			},
			Services: []bundle.Service{{Name: "kubelet.service", Drain: true}},
			Requires: []bundle.Requirement{{Kind: "program", Path: "containerd", Hint: "install it", Component: "kubelet"}},
			Files: []bundle.File{
				{Path: "/etc/kubelet.yaml", Mode: 0o644, Restarts: restarts},
				{Path: "/etc/proxy.env", Mode: 0o600, Restarts: restarts},
				{Path: "/etc/systemd/system/kubelet.service", Mode: 0o644},
				{
					Path: "/opt/bin/kubelet", Mode: 0o755, Restarts: restarts, FromImage: &bundle.ImageFile{
						Image: image.Reference, Path: "/kubelet",
					},
				},
			},
		}},
	}, map[string][]byte{
		"node/worker/etc/kubelet.yaml":                   []byte("name: \"((fact:node_name))\"\nrelease: " + version + "\n"),
		"node/worker/etc/proxy.env":                      []byte("PASSWORD=\"((fact:password|env))\"\n"),
		"node/worker/etc/systemd/system/kubelet.service": []byte(unit),
	})
	return release, chart, err
}

func push(repository, tag string, a bundle.Artifact) error {
	send := func(method, path string, body []byte) error {
		request, err := http.NewRequest(method, repository+path, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", string(types.OCIManifestSchema1))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusCreated {
			return fmt.Errorf("%s %s: %s", method, path, response.Status)
		}
		return nil
	}
	return errors.Join(
		send(http.MethodPost, fmt.Sprintf("/blobs/uploads/?digest=sha256:%x", sha256.Sum256(a.Layer)), a.Layer),
		send(http.MethodPut, "/manifests/"+tag, a.Manifest),
	)
}

func TestAgentLeavesOutTheBuilder(t *testing.T) {
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, heavy := range []string{
		"waybill/builder", "waybill/cluster", "helm.sh/", "sigs.k8s.io/kustomize", "sigstore/cosign", "sigstore-go",
	} {
		if strings.Contains(string(imports), heavy) {
			t.Errorf("waybill-node imports %s", heavy)
		}
	}
}
