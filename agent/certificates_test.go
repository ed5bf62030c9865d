package agent_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/agent"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/rollout"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

func TestTheRolloutHearsOfACertificateAndGivesItsRestartATurn(t *testing.T) {
	chart, err := sample.Chart("platform", "1.0.0")
	check(err)
	release, err := bundle.Pack(bundle.Metadata{
		Name: "platform", Version: "1.0.0", Chart: bundle.Chart{Digest: chart.Digest().String()},
		NodeGroups: []bundle.NodeGroup{{
			Name: "worker", Role: "worker", Services: []bundle.Service{{Name: "app.service", Drain: true}},
			Maintenance: bundle.Maintenance{Certificates: []bundle.Certificate{{Path: "/etc/app.crt", Restarts: []string{"app.service"}}}},
		}},
	}, nil)
	check(err)
	folder, options := t.TempDir(), newHost(t)
	check(registry.WriteFolder(t.Context(), folder, release, chart))
	issue := func(days int) time.Time {
		public, key, err := ed25519.GenerateKey(nil)
		check(err)
		template := &x509.Certificate{NotAfter: time.Now().UTC().AddDate(0, 0, days).Truncate(time.Second)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
		check(err)
		check(os.WriteFile(options.Root+"/etc/app.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644))
		return template.NotAfter
	}
	end := issue(10)
	options.OwnUnit = "app.service"
	var calls []string
	host := agent.NewRolloutHost(options, agent.WatchOptions{}, func() { calls = append(calls, "stop") })
	check(host.Apply(t.Context(), folder, rollout.Allow{}, func(bool) error { return nil }))
	if got, warning := agent.DescribeCertificates(host); !got.Equal(end) || warning != "/etc/app.crt ends on "+end.Format(time.DateOnly) {
		t.Errorf("got %s, %q", got, warning)
	}

	calls = nil
	issue(365)
	for range 2 {
		check(agent.ReloadTask(host).Run(t.Context(), func(drain bool) error {
			calls = append(calls, fmt.Sprint("drain=", drain))
			return nil
		}))
	}
	if got := strings.Join(calls, " "); got != "drain=false stop" {
		t.Errorf("got the calls %q", got)
	}
	_, warning := agent.DescribeCertificates(host)
	if installed, err := host.Inspect(t.Context()); err != nil || warning != "" || installed.Drift != 0 {
		t.Errorf("after the renewal: got %+v, %q, %v", installed, warning, err)
	}
}
