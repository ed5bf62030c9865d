//go:build unix

package kubeconfig

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/waybill-dev/waybill/internal/textfile"
)

const text = `current-context: plain
contexts:
  - {name: plain, context: {cluster: plain}}
  - {name: authority, context: {cluster: piped}}
  - {name: token, context: {cluster: plain, user: piped}}
clusters:
  - {name: plain, cluster: {server: "https://127.0.0.1:1"}}
  - {name: piped, cluster: {server: "https://127.0.0.1:1", certificate-authority: pipe}}
users:
  - {name: piped, user: {tokenFile: pipe}}
`

func TestPipesAreRefusedAndAShellsStreamIsReadOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	r, w, err := os.Pipe()
	if err := errors.Join(err, syscall.Mkfifo("pipe", 0o600), os.WriteFile("config", []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	fmt.Fprint(w, text)
	w.Close()
	for _, test := range []struct {
		rules   clientcmd.ClientConfigLoadingRules
		context string
		want    error
	}{
		{clientcmd.ClientConfigLoadingRules{ExplicitPath: "pipe"}, "", textfile.ErrSpecial},
		{clientcmd.ClientConfigLoadingRules{Precedence: []string{"config", "pipe"}}, "", textfile.ErrSpecial},
		{clientcmd.ClientConfigLoadingRules{ExplicitPath: "config"}, "authority", textfile.ErrSpecial},
		{clientcmd.ClientConfigLoadingRules{ExplicitPath: "config"}, "token", textfile.ErrSpecial},
		{clientcmd.ClientConfigLoadingRules{ExplicitPath: "config", Precedence: []string{"pipe"}}, "", nil},
		{clientcmd.ClientConfigLoadingRules{ExplicitPath: fmt.Sprint("/dev/fd/", r.Fd())}, "", nil},
	} {
		loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&test.rules,
			&clientcmd.ConfigOverrides{CurrentContext: test.context})
		if _, err := RESTConfig(loader, test.context); !errors.Is(err, test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
