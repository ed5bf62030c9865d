//go:build lab

package lab_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// upstream stands in for the public registries. Its images of Kubernetes, etcd, haproxy, CoreDNS and flannel hold the
// real programs. Flannel's CNI plugin is a stand-in, and so is any other image, such as pause, which holds testdata/standin.
type upstream struct {
	address string
	// tree is the blank machine, from which the kubelet and kube-proxy get the tools that they call.
	tree    string
	standin string
	made    map[string]bool
}

func newRegistry(t *testing.T) http.Handler {
	return registry.New(registry.Logger(log.New(io.Discard, "", 0)), registry.WithBlobHandler(registry.NewDiskBlobHandler(t.TempDir())))
}

func newUpstream(t *testing.T, tree string) *upstream {
	server := httptest.NewServer(newRegistry(t))
	t.Cleanup(server.Close)
	u := &upstream{
		address: server.Listener.Addr().String(), tree: tree, standin: filepath.Join(t.TempDir(), "standin"), made: map[string]bool{},
	}
	tool.Output(t, exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", u.standin, "./testdata/standin"))
	return u
}

// provide makes the image with an upstream name, unless it is there. Like the real
// ones it is a Docker manifest list; its second platform has random bytes.
func (u *upstream) provide(t *testing.T, source string) {
	if u.made[source] {
		return
	}
	u.made[source] = true
	image := bundle.Image{Source: source}
	program := filepath.Base(image.Repository())
	entrypoint := "/usr/local/bin/" + program
	content, tools := files{entrypoint: u.standin}, u.tools(t)
	switch {
	case program == "etcd":
		content[entrypoint] = tool.Path(t, etcdSet(image.Tag()), program)
	case strings.HasPrefix(program, "kube"):
		content[entrypoint] = tool.Path(t, kubernetesSet(image.Tag()), program)
	case program == "coredns":
		content[entrypoint] = tool.Path(t, tool.Main, program)
	case program == "haproxy":
		content[entrypoint] = tool.Path(t, tool.System, program)
		tools = withLibraries(t, "/", content[entrypoint])
	case program == "flannel":
		content = files{"/opt/bin/flanneld": tool.Path(t, "flannel", "flanneld")}
	case program == "flannel-cni-plugin":
		content = files{"/flannel": "testdata/flannel-plugin"}
	default:
		tools = nil
	}
	var layers []v1.Layer
	if tools != nil {
		layers = append(layers, layer(t, tools))
	}
	layers = append(layers, layer(t, content))
	amd64, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{entrypoint}, Env: []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin"}},
	})
	check(t, err)
	amd64, err = mutate.AppendLayers(amd64, layers...)
	check(t, err)
	arm64, err := random.Image(64, 1)
	check(t, err)
	list := mutate.AppendManifests(mutate.IndexMediaType(empty.Index, types.DockerManifestList),
		mutate.IndexAddendum{Add: arm64, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}}},
		mutate.IndexAddendum{Add: amd64, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "amd64"}}})
	reference, err := name.ParseReference(u.address + "/" + source)
	check(t, err)
	check(t, remote.WriteIndex(reference, list))
}

// tools returns mount, iptables and the like, with their libraries.
func (u *upstream) tools(t *testing.T) files {
	found := withLibraries(t, u.tree, "/usr/bin/mount", "/usr/bin/umount", "/usr/bin/sh", "/usr/bin/cp", "/usr/bin/mv", "/usr/bin/ln",
		"/usr/bin/readlink", "/usr/sbin/conntrack", "/usr/sbin/xtables-nft-multi")
	check(t, fs.WalkDir(os.DirFS(u.tree), "usr/lib/x86_64-linux-gnu/xtables", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found["/"+name] = filepath.Join(u.tree, name)
		}
		return err
	}))
	for _, name := range []string{"iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore"} {
		found["/usr/sbin/"+name] = found["/usr/sbin/xtables-nft-multi"]
	}
	return found
}

// withLibraries returns programs below a root, with the libraries that they and Kubernetes' programs need.
func withLibraries(t *testing.T, root string, programs ...string) files {
	needed := append([]string{
		"/lib/x86_64-linux-gnu/libresolv.so.2", "/lib/x86_64-linux-gnu/libpthread.so.0", "/lib/x86_64-linux-gnu/libm.so.6",
	}, programs...)
	libraries := tool.Run(t, tool.System, "chroot", append([]string{root, "ldd"}, programs...)...)
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(libraries, -1) {
		needed = append(needed, match[1])
	}
	resolved := strings.Fields(tool.Run(t, tool.System, "chroot", append([]string{root, "realpath"}, needed...)...))
	found := files{}
	for i, name := range needed {
		found[name] = filepath.Join(root, resolved[i])
	}
	return found
}

// layer packs files with gzip at level 0, which saves the time to inflate them.
func layer(t *testing.T, content files) v1.Layer {
	var packed bytes.Buffer
	zip, err := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	check(t, err)
	archive := tar.NewWriter(zip)
	var names []string
	for name := range content {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		data, err := os.ReadFile(content[name])
		check(t, err)
		check(t, archive.WriteHeader(&tar.Header{Name: name[1:], Mode: 0o755, Size: int64(len(data))}))
		_, err = archive.Write(data)
		check(t, err)
	}
	check(t, archive.Close())
	check(t, zip.Close())
	l, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil })
	check(t, err)
	return l
}
