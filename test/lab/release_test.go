//go:build lab

package lab_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"
)

// webImage is a stand-in for a workload. Every release carries it.
const webImage = "registry.example.com/lab/web:1"

// A release is built and signed.
type release struct {
	Version, Digest, Path string
	// web is webImage as the release names it.
	web string
}

// build builds a release of the built-in components that live on hosts. Labels, written K=V, win over the lab's.
func (l *lab) build(t *testing.T, version, kubernetes string, labels ...string) release {
	t.Helper()
	return l.buildWith(t, "", version, kubernetes, labels...)
}

// buildWith is build with more lines for the release file.
func (l *lab) buildWith(t *testing.T, rest, version, kubernetes string, labels ...string) release {
	t.Helper()
	network, err := filepath.Abs("testdata/lab-network")
	check(t, err)
	file := write(t, "platform.yaml", fmt.Appendf(nil, `apiVersion: waybill.dev/v1
kind: Release
name: platform
version: %s
labels:
  kube_tag: %s
  etcd_tag: %s
  pause_tag: "3.10"
  network_driver: none
  coredns_enabled: false
  metrics_server_enabled: false
  npd_enabled: false
components:
  - path: %q
images: [%s]
%s`, version, kubernetes, newerEtcd, network, webImage, rest))
	input := []string{file, "-o", "json"}
	for _, label := range labels {
		input = append(input, "--set", label)
	}
	var listed struct {
		Images []struct{ Source, Reference string }
	}
	check(t, json.Unmarshal([]byte(l.run(t, append([]string{"images"}, input...)...)), &listed))
	for _, image := range listed.Images {
		l.upstream.provide(t, image.Source)
	}
	var built struct{ Releases []release }
	input = append(input, "--out", t.TempDir(), "--images-from", "oci://"+l.upstream.address)
	check(t, json.Unmarshal([]byte(l.run(t, append([]string{"build"}, input...)...)), &built))
	r := built.Releases[0]
	l.run(t, "sign", r.Path, "--key", filepath.Join(l.keys, "cosign.key"))
	check(t, json.Unmarshal([]byte(l.run(t, "images", r.Path, "-o", "json")), &listed))
	for _, image := range listed.Images {
		if image.Source == webImage {
			r.web = image.Reference
		}
	}
	return r
}

// archive mirrors a release into an archive, and returns its path.
func (l *lab) archive(t *testing.T, r release, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "platform-"+r.Version+".tar")
	l.run(t, append([]string{"mirror", r.Path, "--to", path, "--images-from", "oci://" + l.upstream.address}, flags...)...)
	return path
}
