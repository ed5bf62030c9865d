//go:build e2e

package cluster

import (
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/shop"
)

// Two versions of one release, twice each, and another release with facts in the same namespace.
func testManyAtOnce(t *testing.T, s *server) {
	one := shop.Build(t, "race", map[string]string{"web/templates/more.yaml": shop.ConfigMap("one", "")})
	two := shop.Build(t, "race", map[string]string{"web/templates/more.yaml": shop.ConfigMap("two", "")})
	other := shop.Build(t, "race", map[string]string{
		"release.yaml": "apiVersion: waybill.dev/v1\nkind: Release\nname: rival\nversion: 1.0.0\nbase: none\n" +
			"components: [{name: rival, manifests: ./rival, namespace: race}]\n",
		"rival/pod.yaml": shop.Deployment("rival", "volumes: [{name: facts, configMap: {name: waybill-facts}}]"),
	})
	runs := []*run{
		s.begin(t.Context(), other, cluster.ApplyOptions{NoWait: true, Site: cluster.Site{Facts: map[string]string{"zone": "a"}}}),
	}
	for _, r := range []*built.Release{one, two, one, two} {
		runs = append(runs, s.begin(t.Context(), r, cluster.ApplyOptions{NoWait: true}))
	}
	for _, run := range runs {
		check(t, run.wait())
	}
	record, _, _ := unstructured.NestedString(s.configMap(t, "kube-system", "waybill-inventory-race").Object, "data", "inventory.json")
	for name, r := range map[string]*built.Release{"one": one, "two": two} {
		if there := s.configMap(t, "race", name) != nil; there != strings.Contains(record, r.Digest.String()) {
			t.Errorf("%s is there: %t, but the inventory is %s", name, there, record)
		}
	}
	facts, _, _ := unstructured.NestedStringMap(s.configMap(t, "race", "waybill-facts").Object, "data")
	if diff := cmp.Diff(map[string]string{"region": "north", "zone": "a"}, facts); diff != "" || s.deployment(t, "race", "rival") == nil {
		t.Errorf("the other release lost something\n%s", diff)
	}
}

func testTurns(t *testing.T, s *server) {
	r := shop.Build(t, "turns", nil)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	host, err := os.Hostname()
	check(t, err)
	first := s.begin(ctx, r, cluster.ApplyOptions{})
	first.says(t, "created Deployment/turns/operator")
	second := s.begin(t.Context(), r, cluster.ApplyOptions{NoWait: true})
	second.says(t, `waiting for another apply of turns, by "`+host)
	s.apply(t, plain(t, "meanwhile", shop.ConfigMap("meanwhile", "")), cluster.ApplyOptions{})
	if second.said("Deployment") {
		t.Fatal("it did not wait its turn")
	}
	interrupt()
	wantError(t, first.wait(), "canceled")
	check(t, second.wait())

	// A holder that was killed leaves its lease behind, here with a second to live.
	lease := s.get(t, "coordination.k8s.io/v1", "Lease", "kube-system", "waybill-apply-turns")
	check(t, unstructured.SetNestedField(lease.Object, "killed", "spec", "holderIdentity"))
	check(t, unstructured.SetNestedField(lease.Object, int64(1), "spec", "leaseDurationSeconds"))
	check(t, s.objects.Update(t.Context(), lease))
	s.apply(t, r, cluster.ApplyOptions{})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Every seventh request reaches the server, and then its answer is lost.
func testPassingFaults(t *testing.T, s *server) {
	var requests atomic.Int32
	config := rest.CopyConfig(s.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if err == nil && requests.Add(1)%7 == 0 {
				response.Body.Close()
				return nil, io.ErrUnexpectedEOF
			}
			return response, err
		})
	})
	flaky := &server{Server: &apiserver.Server{Config: config}}
	flaky.apply(t, shop.Build(t, "flaky", nil), cluster.ApplyOptions{})
	flaky.apply(t, plain(t, "flaky", shop.ConfigMap("flaky", "")), cluster.ApplyOptions{})
	if s.configMap(t, "default", "flaky") == nil || s.deployment(t, "flaky", "web") != nil {
		t.Error("the second release is not what the cluster has")
	}
}

func testNoRights(t *testing.T, s *server) {
	stranger := &server{Server: &apiserver.Server{Config: s.As("stranger")}}
	run := stranger.begin(t.Context(), shop.Build(t, "stranger", nil), cluster.ApplyOptions{})
	if wantError(t, run.wait(), "forbidden"); run.said("trying again") {
		t.Error("it waited for rights to come")
	}
}
