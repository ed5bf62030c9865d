// Command demo takes an example from its release file to a node's files, through
// a registry that it runs on loopback. Its arguments are the folder with
// waybill and waybill-node, and a folder to work in, which it replaces.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/waybill-dev/waybill/test/standin"
)

const (
	example = "examples/platform.yaml"
	// marker shows that a folder is the demo's to replace.
	marker = ".waybill-demo"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: demo BIN WORK")
	}
	if err := (&demo{bin: os.Args[1], work: os.Args[2], out: os.Stdout}).run(example); err != nil {
		log.Fatal(err)
	}
}

type demo struct {
	bin, work string
	out       io.Writer
	// err is the first failure; the steps after it do nothing.
	err error
}

func (d *demo) run(releaseFile string) error {
	if err := d.clear(); err != nil {
		return err
	}
	upstream := httptest.NewServer(standin.New(standin.Options{}))
	defer upstream.Close()
	site := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer site.Close()
	from := "oci://" + upstream.Listener.Addr().String() + "/stand-ins"
	prefix := site.Listener.Addr().String() + "/k8s"
	node := filepath.Join(d.work, "node")
	d.say("The upstream images here are stand-ins that test tooling makes up. They hold no programs.\n" +
		"# Both registries run on loopback and end with the demo.")

	d.say("Make a key pair, with an empty password.")
	d.command("waybill", "keygen", "--out", d.work)

	d.say("Build and sign the example, with every image pinned under the site's prefix.")
	d.command("waybill", "build", releaseFile, "--set", "container_infra_prefix="+prefix, "--images-from", from,
		"--lock", filepath.Join(d.work, "platform.lock"), "--out", d.work, "--key", filepath.Join(d.work, "cosign.key"))
	built := filepath.Join(d.work, "platform-1.4.0")

	d.say("Mirror the bundle, the chart and the images.")
	d.command("waybill", "mirror", built, "--to", "oci://"+prefix, "--images-from", from)

	d.say("Apply it by digest, as a worker would, into a folder.")
	d.command("waybill-node", "apply", "oci://"+prefix+"/platform-bundle@"+d.digest(built), "--key", filepath.Join(d.work, "cosign.pub"),
		"--root", node, "--fact", "node_name=worker-1", "--fact", "node_ip=192.0.2.20", "--fact", "api_server=https://api.example.com:6443")

	unit := filepath.Join(node, "etc/systemd/system/kubelet.service")
	d.say("This came out as " + unit + ":")
	text, err := os.ReadFile(unit)
	fmt.Fprintf(d.out, "%s", text)
	d.say(fmt.Sprintf("Look around with: %s inspect %s", filepath.Join(d.bin, "waybill"), built))
	return cmp.Or(d.err, err)
}

func (d *demo) clear() error {
	_, err := os.Stat(filepath.Join(d.work, marker))
	if entries, _ := os.ReadDir(d.work); len(entries) > 0 && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not the demo's folder; move it", d.work)
	}
	return cmp.Or(os.RemoveAll(d.work), os.MkdirAll(d.work, 0o755), os.WriteFile(filepath.Join(d.work, marker), nil, 0o644))
}

func (d *demo) say(text string) {
	if d.err == nil {
		fmt.Fprintf(d.out, "\n# %s\n", text)
	}
}

func (d *demo) command(name string, args ...string) {
	if d.err != nil {
		return
	}
	fmt.Fprintf(d.out, "$ %s %s\n", name, strings.Join(args, " "))
	cmd := exec.Command(filepath.Join(d.bin, name), args...)
	cmd.Stdout, cmd.Stderr, cmd.Env = d.out, d.out, append(os.Environ(), "COSIGN_PASSWORD=")
	d.err = cmd.Run()
}

func (d *demo) digest(location string) string {
	var inspected struct{ Digest string }
	output, err := exec.Command(filepath.Join(d.bin, "waybill"), "inspect", location, "-o", "json").Output()
	d.err = cmp.Or(d.err, err, json.Unmarshal(output, &inspected))
	return inspected.Digest
}
