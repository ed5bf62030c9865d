//go:build e2e

package cluster

import (
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/test/internal/shop"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// TestCommandNamesItsFlags checks that the program turns the hints in an apply's changes and notes into flags.
func TestCommandNamesItsFlags(t *testing.T) {
	const claim = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`
	s, waybill := start(t), tool.Build(t, "waybill")
	apply := func(objects string, args ...string) string {
		t.Helper()
		args = append([]string{"apply", plain(t, "hints", objects).Write(t), "--kubeconfig", s.Kubeconfig}, args...)
		var output strings.Builder
		cmd := tool.Command(t, waybill, args...)
		cmd.Stdout, cmd.Stderr = &output, &output
		if err := cmd.Run(); err != nil {
			t.Fatalf("%v\n%s", err, &output)
		}
		return output.String()
	}
	apply(claim, "--image-prefix", "site.example/k8s", "--image-pull-secret", "site")
	for _, format := range []string{"text", "json"} {
		output := apply(shop.ConfigMap("settings", ""), "-o", format)
		for _, want := range []string{"pass --delete-claim default/data", `pass --image-prefix=""`, `pass --image-pull-secret=""`} {
			if !strings.Contains(output, want) {
				t.Errorf("the %s output lacks %q:\n%s", format, want, output)
			}
		}
	}
}
