package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/waybill-dev/waybill/test/internal/tool"
)

func TestDemoCarriesTheExampleToANode(t *testing.T) {
	var out bytes.Buffer
	d := &demo{bin: t.TempDir(), work: filepath.Join(t.TempDir(), "demo"), out: &out}
	tool.Output(t, exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", d.bin, "../../cmd/..."))
	// The second run replaces the first one's folder.
	for range 2 {
		if err := d.run(filepath.Join("../..", example)); err != nil {
			t.Fatalf("%v\n%s", err, &out)
		}
	}
	unit, err := os.ReadFile(filepath.Join(d.work, "node/etc/systemd/system/kubelet.service"))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`127\.0\.0\.1:\d+/k8s/kubelet:v1\.34\.3@sha256:[0-9a-f]{64}`, `--hostname-override=worker-1\b`, `--max-pods=200\b`,
	} {
		if !regexp.MustCompile(want).Match(unit) {
			t.Errorf("the unit does not match %s:\n%s", want, unit)
		}
	}
	if !bytes.Contains(out.Bytes(), []byte("stand-ins")) {
		t.Error("the demo does not say that its images are stand-ins")
	}
}
