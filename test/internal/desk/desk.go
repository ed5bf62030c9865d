// Package desk gives a test what a release engineer has: the programs, a release
// file, two key pairs, and an upstream registry of stand-in images.
package desk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/waybill-dev/waybill/registry/signing"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

const (
	// Built is the folder that building platform.yaml writes.
	Built = "dist/platform-1.0.0"
	// Image is the release's one image. It has two platforms.
	Image = "upstream.example/team/app:v1"
	// Password is that of a.key and b.key, and the value of COSIGN_PASSWORD.
	Password = "correct horse"
	// ReleaseFile is the text of platform.yaml.
	ReleaseFile = "apiVersion: waybill.dev/v1\nkind: Release\nname: platform\nversion: 1.0.0\nbase: none\ncomponents: [{path: ./app}]\n"
)

// Main builds the programs, puts them first on PATH, and runs the tests.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "waybill-programs")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	const module = "github.com/waybill-dev/waybill/cmd/"
	out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, module+"waybill", module+"waybill-node").CombinedOutput()
	if err != nil {
		log.Printf("%v\n%s", err, out)
		return 1
	}
	os.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return m.Run()
}

// A Desk is a temporary folder to run commands in.
type Desk struct {
	*testing.T
	Dir string
	// Env is all the environment that commands get. $NAME in a command line is read from it, too.
	// $UPSTREAM is HOST/PREFIX for --images-from, and $IMAGE is where Image is there, by digest.
	Env map[string]string
}

var keyFiles = sync.OnceValues(func() (map[string][]byte, error) {
	files := map[string][]byte{}
	var errA, errB error
	files["a.key"], files["a.pub"], errA = signing.GenerateKey([]byte(Password))
	files["b.key"], files["b.pub"], errB = signing.GenerateKey([]byte(Password))
	return files, errors.Join(errA, errB)
})

// New returns a desk with platform.yaml, the key pairs a and b, and an empty folder named host.
func New(t *testing.T) *Desk {
	t.Helper()
	d := &Desk{T: t, Dir: t.TempDir()}
	upstream := d.Serve(Registry()) + "/cache"
	images, err := sample.Publish(upstream, []sample.Image{{Source: Image, Layers: []sample.Layer{{Seed: "app", Size: 100}}}})
	d.Must(err)
	d.Env = map[string]string{
		"PATH": os.Getenv("PATH"), "HOME": t.TempDir(), "GOCOVERDIR": os.Getenv("GOCOVERDIR"), "COSIGN_PASSWORD": Password,
		"UPSTREAM": upstream, "IMAGE": upstream + "/" + images[0].Path + "@" + images[0].Digest,
	}
	keys, err := keyFiles()
	d.Must(err)
	for name, content := range keys {
		d.Write(name, string(content))
	}
	d.Write("platform.yaml", ReleaseFile+"images: ["+Image+"]\n")
	d.Write("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")
	d.Write("app/component.yaml",
		"apiVersion: waybill.dev/v1\nkind: Component\nhostFiles: [{path: /etc/app.conf, template: host/app.conf}]\n")
	d.Write("app/host/app.conf", "setting = 1\n")
	d.Write("app/templates/app.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app, namespace: default}\n")
	d.Must(os.Mkdir(d.Path("host"), 0o755))
	return d
}

// Registry returns an empty registry in memory.
func Registry(options ...registry.Option) http.Handler {
	return registry.New(append(options, registry.Logger(log.New(io.Discard, "", 0)))...)
}

// Serve serves a handler on loopback until the test ends, and returns its address.
func (d *Desk) Serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	d.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// Build builds platform.yaml with more flags, and sets $DIGEST.
func (d *Desk) Build(flags string) {
	d.Helper()
	d.Env["DIGEST"] = strings.Fields(d.OK("waybill build platform.yaml --images-from oci://$UPSTREAM " + flags))[1]
}

// OK is Exits for the code 0.
func (d *Desk) OK(line string, phrases ...string) string {
	d.Helper()
	return d.Exits(0, line, phrases...)
}

// Exits runs a command line, which is split at spaces, and returns its standard output.
// It must end with the code, and print each phrase on either stream.
func (d *Desk) Exits(code int, line string, phrases ...string) string {
	d.Helper()
	got, stdout, stderr := d.Try(line)
	if got != code {
		d.Fatalf("%s: exit code %d, want %d\n%s%s", line, got, code, stdout, stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(stdout+stderr, d.Expand(phrase)) {
			d.Errorf("%s: the output lacks %q:\n%s%s", line, d.Expand(phrase), stdout, stderr)
		}
	}
	return stdout
}

// Try runs a command line, whatever comes of it.
func (d *Desk) Try(line string) (code int, stdout, stderr string) {
	d.Helper()
	args := strings.Fields(line)
	for i := range args {
		args[i] = d.Expand(args[i])
	}
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(d.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = d.Dir, &out, &errOut
	for name, value := range d.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		d.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), out.String(), errOut.String()
}

// Expand replaces each $NAME in text.
func (d *Desk) Expand(text string) string {
	return os.Expand(text, func(name string) string { return d.Env[name] })
}

// Must ends the test on an error.
func (d *Desk) Must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// Path returns the full path of a file on the desk.
func (d *Desk) Path(name string) string { return filepath.Join(d.Dir, name) }

// Write writes a file, and the folders above it.
func (d *Desk) Write(name, content string) {
	d.Helper()
	d.Must(errors.Join(os.MkdirAll(filepath.Dir(d.Path(name)), 0o755), os.WriteFile(d.Path(name), []byte(content), 0o644)))
}

// Read returns a file's content.
func (d *Desk) Read(name string) string {
	d.Helper()
	content, err := os.ReadFile(d.Path(name))
	d.Must(err)
	return string(content)
}

// Tree returns the content of each file under a folder. A folder's is "/".
func (d *Desk) Tree(dir string) map[string]string {
	d.Helper()
	tree := map[string]string{}
	d.Must(fs.WalkDir(os.DirFS(d.Dir), dir, func(name string, entry fs.DirEntry, err error) error {
		tree[name] = "/"
		if err == nil && !entry.IsDir() {
			tree[name] = d.Read(name)
		}
		return err
	}))
	return tree
}
