//go:build e2e

package node_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/test/internal/tool"
)

// validate runs cloud-init's schema check alone. Its command line would also look at this machine's own cloud.
const validate = `
import sys, yaml
from cloudinit.config import schema
schema.validate_cloudconfig_schema(yaml.safe_load(open(sys.argv[1])), schema.get_schema(), strict=True)
`

func TestCloudInitAcceptsTheUserdata(t *testing.T) {
	zeros := strings.Repeat("0", 64)
	document := tool.Output(t,
		tool.Command(t, tool.Build(t, "waybill"), "userdata", "oci://registry.example.com/platform-bundle@sha256:"+zeros,
			"--no-verify", "--agent-url=https://files.example.com/waybill-node", "--agent-sha256="+zeros, "--fact=password=é'\"$%"))
	check := func(document string) ([]byte, error) {
		file := filepath.Join(t.TempDir(), "user-data")
		if err := os.WriteFile(file, []byte(document), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := tool.Command(t, tool.Path(t, tool.System, "/usr/bin/python3"), "-B", "-c", validate, file)
		cmd.Env = append(cmd.Env, "PYTHONPATH="+filepath.Join(os.Getenv("WAYBILL_TOOLS"), "cloud-init/usr/lib/python3/dist-packages"))
		return cmd.CombinedOutput()
	}
	if output, err := check(document); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	output, _ := check(strings.Replace(document, "encoding: b64", "encoding: unknown", 1))
	if !strings.Contains(string(output), "SchemaValidationError") {
		t.Errorf("the check passes a wrong document:\n%s", output)
	}
}
