// Package docs_test runs the commands that the README and the walk-throughs show, and follows their links.
package docs_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/tool"
	"github.com/waybill-dev/waybill/test/standin"
)

// wrapper runs waybill with a fake registry as the source of upstream images, and tells new machines that it has no TLS.
const wrapper = `#!/bin/sh
case $1 in build | lock | mirror | diff | outdated) set -- "$@" --images-from "$UPSTREAM" ;; userdata) set -- "$@" --plain-http ;; esac
exec "$PROGRAMS/waybill" "$@"
`

// openstack is a fake client that prints a cluster template.
const openstack = `#!/bin/sh
echo '{"name": "prod", "coe": "kubernetes", "network_driver": "calico", "labels": {"kube_tag": "v1.23.6", "calico_tag": "v3.21.2"}}'
`

// ownChart writes the chart that the README assumes the reader has.
const ownChart = `mkdir -p my-chart/templates
echo '{apiVersion: v2, name: web, version: 1.0.0}' > my-chart/Chart.yaml
echo '{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: "nginx:1.30"}]}}' \
	> my-chart/templates/pod.yaml
`

// carryAgent makes the example's release carry a stand-in for the agent, and no program that would have to be downloaded.
const carryAgent = `echo stand-in > agent
sed -i 's/^labels:/&\n  programs_enabled: true\n  containerd_carried: false\n  control_plane_enabled: false/' examples/platform.yaml
echo 'files: [{name: waybill-node, path: ./agent}]' >> examples/platform.yaml
`

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	// notRun matches commands that need a cluster, a Git remote, cosign or Vault, or that never return.
	notRun = regexp.MustCompile(`^(waybill (apply|rollout|serve)|flux|git|cosign|helm|kubectl|vault) |--trusted-root|hashivault:`)
)

// commands returns the lines of a page's shell blocks that can run here.
func commands(page string) string {
	var script strings.Builder
	for _, block := range shellBlock.FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(strings.ReplaceAll(block[1], "\\\n", "")) {
			if !notRun.MatchString(line) {
				script.WriteString(line)
			}
		}
	}
	return script.String()
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func emptyRegistry(t *testing.T) string {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// listingUpstream returns a stand-in registry whose repositories list the tags that have been asked for.
func listingUpstream() http.Handler {
	var asked sync.Map
	images := standin.New(standin.Options{Tags: func(repository string) (tags []string) {
		for path := range asked.Range {
			tag, ok := strings.CutPrefix(path.(string), "/v2/"+repository+"/manifests/")
			if ok && !strings.HasPrefix(tag, "sha256") {
				tags = append(tags, tag)
			}
		}
		return tags
	}})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.URL.Path, true)
		images.ServeHTTP(w, r)
	})
}

func TestCommandsWorkAsWritten(t *testing.T) {
	root, programs := built.Root(t), t.TempDir()
	tool.Output(t, exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", programs, "../../cmd/..."))
	upstream, authority := httptest.NewServer(listingUpstream()), httptest.NewTLSServer(nil)
	defer upstream.Close()
	defer authority.Close()

	const (
		release   = "cp examples/platform.yaml .\nwaybill build platform.yaml\n"
		signed    = "cp examples/platform.yaml .\nwaybill keygen\nwaybill build platform.yaml --key cosign.key\n"
		published = signed + "BUNDLE=$(waybill mirror dist/platform-1.4.0 --to oci://registry.example.com/k8s)\n"
		joinFiles = "DIGEST=${BUNDLE#*@} TOKEN=abcdef.0123456789abcdef\ncp site-ca.pem ca.crt\n" +
			"WORKER_TOKEN=abcdef.wabcdefghijklmnopqrstuvwxyz.${DIGEST#*:}@192.0.2.1:6443\n"
		upgraded = "waybill build platform.yaml --version 1.5.0 --key cosign.key\n" +
			"waybill mirror dist/platform-1.5.0 --to oci://registry.example.com/k8s\n"
	)
	for page, test := range map[string]struct{ before, result string }{
		"README.md":             {ownChart, "dist/node/etc/systemd/system/kubelet.service"},
		"docs/own-component.md": {"", "out/bundle.json"},
		"docs/many-sites.md":    {"", "sites.json"},
		"docs/magnum.md":        {"", "dist/prod-0.1.0.tgz"},
		"docs/air-gap.md":       {signed + "waybill build platform.yaml --version 1.5.0 --set kube_tag=v1.35.8\n", "platform-1.5.0.tar"},
		"docs/signing.md":       {release, "platform-1.4.0.tar"},
		"docs/mirroring.md":     {release, "platform.lock"},
		"docs/diff.md":          {published, "platform.lock"},
		"docs/gitops.md":        {published + upgraded + "mkdir -p clusters/prod\n", "clusters/prod/platform.yaml"},
		"docs/apply.md":         {signed + "waybill mirror dist/platform-1.4.0 --to platform.tar\n", "platform.tar"},
		"docs/files.md":         {"waybill keygen\n", "out/files/hello"},
		"docs/second-month.md":  {"cp examples/platform.yaml .\nwaybill keygen\n", "nodes.json"},
		"docs/first-boot.md":    {carryAgent + published + joinFiles, "worker.yaml"},
	} {
		t.Run(page, func(t *testing.T) {
			script := fmt.Sprintf("chmod +x bin/*\nln -s %q bin/\ncp -r %q .\n%s",
				filepath.Join(programs, "waybill-node"), filepath.Join(root, "examples"), test.before)
			script += commands(read(t, filepath.Join(root, page)))
			dir := built.Tree(t, map[string]string{
				"bin/waybill":   wrapper,
				"bin/openstack": openstack,
				"site-ca.pem":   string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Certificate().Raw})),
			})
			registries := strings.NewReplacer("registry.example.com", emptyRegistry(t), "registry.site.example", emptyRegistry(t))
			cmd := tool.Command(t, "sh", "-eux", "-c", `PATH=$PWD/bin:$PATH; `+registries.Replace(script))
			cmd.Dir = dir
			cmd.Env = append(cmd.Env, "PROGRAMS="+programs,
				"UPSTREAM=oci://"+upstream.Listener.Addr().String()+"/up", "COSIGN_PASSWORD=secret")
			tool.Output(t, cmd)
			if read(t, filepath.Join(dir, test.result)) == "" {
				t.Errorf("%s is empty", test.result)
			}
		})
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	root := built.Root(t)
	pages, _ := filepath.Glob(filepath.Join(root, "docs", "*.md")) // the pattern is valid
	readme := filepath.Join(root, "README.md")
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	for _, page := range append(pages, readme) {
		if page != readme && !strings.Contains(read(t, readme), "(docs/"+filepath.Base(page)+")") {
			t.Errorf("the README does not list %s", page)
		}
		for _, m := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if m[2] != "" && !hasHeading(read(t, target), m[2]) {
				t.Errorf("%s links to #%s, which %s lacks", page, m[2], target)
			}
		}
	}
}

// hasHeading reports whether a page has a heading to which GitHub gives this anchor.
func hasHeading(page, anchor string) bool {
	page = regexp.MustCompile(`[^\w\n #-]`).ReplaceAllString(strings.ToLower(page), "")
	return strings.Contains(strings.ReplaceAll(page, " ", "-"), "#-"+anchor+"\n")
}

// The architecture page tells a newcomer which files to edit, so it must follow when they move.
func TestTheArchitectureNamesPathsThatExist(t *testing.T) {
	root := built.Root(t)
	path := regexp.MustCompile("`((?:agent|builder|bundle|charts|cluster|cmd|node|registry|rollout|test)/[\\w./-]+)`")
	matches := path.FindAllStringSubmatch(read(t, filepath.Join(root, "docs", "architecture.md")), -1)
	if len(matches) == 0 {
		t.Fatal("the page names no path")
	}
	for _, m := range matches {
		if _, err := os.Stat(filepath.Join(root, m[1])); err != nil {
			t.Error(err)
		}
	}
}
