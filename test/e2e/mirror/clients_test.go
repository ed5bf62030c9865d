//go:build e2e

package mirror

import (
	"fmt"
	"io"
	"log"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/crane"
	memory "github.com/google/go-containerregistry/pkg/registry"

	"github.com/waybill-dev/waybill/test/internal/tool"
)

func (l *lab) serve(args ...string) string {
	address := fmt.Sprint("127.0.0.1:", tool.FreePort(l))
	tool.Serve(l, l.command(l.program, append([]string{"serve", "--listen", address}, args...)...), tool.Listening(address))
	return address
}

func (l *lab) skopeoCopy(from string) {
	l.Helper()
	// This keeps skopeo's cache in its home even for root.
	l.env = append(l.env, "_CONTAINERS_ROOTLESS_UID=1", "XDG_RUNTIME_DIR="+l.TempDir())
	l.run("skopeo", "--insecure-policy", "--tmpdir", l.TempDir(), "copy", "--all", "--preserve-digests", from, "dir:"+l.TempDir())
}

func testServe(l *lab) {
	id := l.identity()
	prefix := l.serve(l.archive("--split", "4MB"), "--prefix", "k8s", "--tls-cert", id.certFile, "--tls-key", id.keyFile) + "/k8s"
	l.env = []string{"SSL_CERT_FILE=" + id.certFile}
	l.wantWhole(prefix)
	for _, image := range l.images[:2] {
		l.skopeoCopy("docker://" + prefix + "/" + image.Path + "@" + image.Digest)
	}
	l.wantText(l.run("helm", "show", "chart", "oci://"+prefix+"/platform", "--version", "1.x"), "version: 1.0.0")
}

func testStockReaders(l *lab) {
	archive, dir := l.archive("--split", "10MiB"), l.TempDir()
	shell := l.command(tool.Path(l, tool.System, "sh"), "-euc",
		`sha256sum --strict -c platform.tar.sha256; cat platform.tar.part* | tar -x -C "$0"`, dir)
	shell.Dir = filepath.Dir(archive)
	tool.Output(l, shell)
	l.skopeoCopy("oci:" + dir + ":" + l.images[0].Path + ":v1")
	l.wantText(l.waybill(0, "verify", "--deep", dir), "8 images")
}

func testConformance(l *lab) {
	address, image := l.serve(l.archive()), l.images[0]
	platform := must(crane.Pull(address + "/" + image.Path + ":v1"))
	l.env = []string{
		"OCI_ROOT_URL=http://" + address, "OCI_NAMESPACE=" + image.Path, "OCI_TEST_PULL=1", "OCI_HIDE_SKIPPED_WORKFLOWS=1",
		"OCI_TAG_NAME=v1", "OCI_MANIFEST_DIGEST=" + image.Digest, "OCI_BLOB_DIGEST=" + must(platform.ConfigName()).String(),
	}
	suite := l.command(tool.Path(l, "conformance", "conformance"), "-ginkgo.no-color")
	suite.Dir = l.TempDir() // for its reports
	report := tool.Output(l, suite)
	passed := regexp.MustCompile(`SUCCESS! -- \d\d+ Passed \| 0 Failed`).FindString(report)
	l.Log(passed)
	if passed == "" {
		l.Errorf("too few tests ran:\n%s", report)
	}
}

// testCosign carries stock cosign's signatures, in both formats, to registries with and without the referrers API.
func testCosign(l *lab) {
	withAPI := func() string {
		return l.listen(memory.New(memory.WithReferrersSupport(true), memory.Logger(log.New(io.Discard, "", 0))))
	}
	keys, source := filepath.Join(l.TempDir(), "cosign"), withAPI()
	l.waybill(0, l.mirrorArgs("oci://"+source)...)
	l.env = []string{"COSIGN_PASSWORD="}
	l.run("cosign", "generate-key-pair", "--output-key-prefix", keys)
	signed := map[string]string{
		l.images[0].Path + "@" + l.images[0].Digest: "--new-bundle-format=false",
		l.images[2].Path + "@" + l.run("crane", "digest", "--platform", "linux/arm64",
			source+"/"+l.images[2].Path+":v1"): "--new-bundle-format=true",
	}
	for name, format := range signed {
		l.run("cosign", "sign", "--yes", "--key", keys+".key", "--tlog-upload=false", "--use-signing-config=false", format, source+"/"+name)
	}
	archive := filepath.Join(l.TempDir(), "a.tar")
	l.wantText(l.waybill(0, "mirror", "oci://"+source+"/platform-bundle:1.0.0", "--to", archive), "2 attachments")
	targets := []string{l.registry("", "").address + "/site", withAPI() + "/other/prefix"}
	for _, prefix := range targets {
		l.waybill(0, "mirror", archive, "--to", "oci://"+prefix)
	}
	for _, prefix := range append(targets, l.serve(archive)) {
		for name := range signed {
			_, digest, _ := strings.Cut(name, "@")
			l.wantText(l.run("cosign", "verify", "--key", keys+".pub", "--insecure-ignore-tlog", prefix+"/"+name), digest)
		}
	}
}
