package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/test/errkind"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func standInDigest(name string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("stand-in "+name)))
}

// sample returns a release that uses every field of the format.
func sample() (bundle.Metadata, map[string][]byte) {
	naming := bundle.Naming{Prefix: "registry.example.com/k8s/", Layout: bundle.FlatLayout}
	kubelet := naming.Image("upstream.example:5000/team/kubelet:v1.34.3", standInDigest("kubelet"))
	kubelet.Index, kubelet.UsedBy = standInDigest("kubelet's index"), []string{"/opt/bin/kubelet"}
	untagged := naming.Image("upstream.example/dns", standInDigest("dns"))
	untagged.UsedBy = []string{"Deployment/dns"}
	metadata := bundle.Metadata{
		Format: 1, Name: "platform", Version: "1.4.0", Kubernetes: "v1.34.3",
		Labels: map[string]string{"kube_tag": "v1.34.3"}, Naming: naming, Platforms: []string{"linux/amd64"},
		Components: []bundle.Component{
			{Name: "kubelet", Source: "builtin", Digest: standInDigest("folder")},
			{
				Name: "dns", Source: "oci://charts.example/dns", Version: "2.0.0", Digest: standInDigest("archive"),
				Needs: []string{"kubelet"}, Path: "manifests/dns",
			},
		},
		Images: []bundle.Image{kubelet, untagged},
		Facts: []bundle.ClusterFact{
			{Name: "region", Namespace: "kube-system", Description: "The region.", Optional: true, Component: "dns"},
		},
		Secrets: []bundle.Secret{
			{Name: "cloud", Namespace: "kube-system", Keys: []string{"cloud.conf"}, Description: "A login.", Component: "dns"},
		},
		Figures: []bundle.Figure{{Name: "max_nodes", Value: "256", Description: "What the pod range allows."}},
		Chart:   bundle.Chart{Digest: standInDigest("chart")},
		NodeGroups: []bundle.NodeGroup{{
			Name: "worker", Role: "worker", Labels: map[string]string{"kubelet_options": "--max-pods=60"},
			Facts: []bundle.Fact{{Name: "password", Type: "text", Description: "The proxy's.", Default: "none", Secret: true}},
			Files: []bundle.File{
				{Path: "/etc/proxy.env", Mode: 0o600, Component: "kubelet", Restarts: []string{"kubelet.service"}},
				{
					Path: "/opt/bin/kubelet", Mode: 0o755, Component: "kubelet",
					FromImage: &bundle.ImageFile{Image: kubelet.Reference, Path: "/kubelet"},
				},
			},
			Services: []bundle.Service{
				{Name: "kubelet.service", Component: "kubelet", Health: "http://127.0.0.1:10248/healthz", Drain: true, Optional: true},
				{Name: "etcd", Component: "kubelet", Manifest: "/etc/kubernetes/manifests/etcd.yaml", DataVersion: "3.6"},
			},
			Requires: []bundle.Requirement{{Kind: "program", Path: "containerd", Hint: "install it", Component: "kubelet"}},
			Images:   []string{kubelet.Reference},
		}},
	}
	return metadata, map[string][]byte{
		"manifests/dns/objects.yaml": []byte("kind: Deployment\n"),
		"node/worker/etc/proxy.env":  []byte("PASSWORD=\"((fact:password|env))\"\n"),
	}
}

func read(a bundle.Artifact) (*bundle.Bundle, error) {
	return a.Read()
}

// An entry is one member of a tar. A regular file's size is its content's.
type entry struct {
	tar.Header
	content []byte
}

func file(name string, content []byte) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(content))}, content}
}

// sampleEntries returns the sample as another program would pack it, after a change.
func sampleEntries(change func(*bundle.Metadata)) []entry {
	metadata, files := sample()
	if change != nil {
		change(&metadata)
	}
	entries := []entry{file("bundle.json", must(json.Marshal(metadata)))}
	for name, content := range files {
		entries = append(entries, file(name, content))
	}
	return entries
}

// tarOf leaves out the end marker, so that the last entry may claim more than it has.
func tarOf(entries []entry) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		must(0, w.WriteHeader(&e.Header))
		must(w.Write(e.content))
	}
	_ = w.Flush() // it fails for such an entry
	return out.Bytes()
}

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	w := must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	must(w.Write(content))
	must(0, w.Close())
	return out.Bytes()
}

// around returns a bundle whose manifest fits any layer.
func around(layer []byte) bundle.Artifact {
	return must(artifact.New(types.OCIConfigJSON, []byte("{}"), types.OCILayer, layer, map[string]string{artifact.FormatAnnotation: "1"}))
}

func wantError(t *testing.T, err error, code errkind.Kind, phrase string) {
	t.Helper()
	if errkind.Of(err) != code || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got %s and %v; want %s and %q", errkind.Of(err), err, code, phrase)
	}
}
