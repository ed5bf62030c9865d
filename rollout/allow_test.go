package rollout

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/test/errkind"
)

func TestStartRefusesAnotherNameOrALowerVersion(t *testing.T) {
	inCluster(t, func(c *testCluster) {
		c.addMachine("a", "worker", v2)
		c.check(c.client.Pause(c.t.Context()))
		start := func(r release, allow Allow) error {
			name, version, _ := strings.Cut(string(r), " ")
			return c.client.Start(c.t.Context(), desiredOf(r, allow), &bundle.Metadata{Name: name, Version: version}, false)
		}
		for r, option := range map[release]string{v1: "AllowDowngrade", other: "Alongside"} {
			err := start(r, Allow{Downgrade: r != v1, Alongside: r != other, Revert: true})
			c.equal("kind of error", errkind.Of(err), errkind.Refused)
			c.contains(err.Error(), string(v2))
			c.equal("hint", problem.Hints(err)[0].Use, option)
		}
		c.equal("phase", c.status().Phase, phaseNotStarted)
		c.check(start(v1, Allow{Downgrade: true}))
		c.check(start(other, Allow{Alongside: true}))
		c.check(start(v3, Allow{}))
		c.equal("what is still allowed", c.status().Desired.Allow, Allow{})
	})
}

func TestStartSeesEveryReleaseOfANode(t *testing.T) {
	nodes := []*nodeInfo{{report: report{Installed: Installed{Release: "base 9.0.0", Alongside: "tools 1.0.0,platform 2.0.0"}}}, {}}
	for version, refused := range map[string]bool{"2.0.0-rc.1": true, "2.0.0": false, "10.0.0": false} {
		if err := checkUpgrade(nodes, "platform", version, Allow{}); (err != nil) != refused {
			t.Errorf("%s: %v", version, err)
		}
	}
}

func TestNodesRefuseUntilTheDesiredStateAllows(t *testing.T) {
	for r, allow := range map[release]Allow{v1: {Downgrade: true}, other: {Alongside: true}} {
		t.Run(string(r), func(t *testing.T) {
			inCluster(t, func(c *testCluster) {
				m := c.addMachine("a", "worker", v2)
				c.want(v3, allow)
				c.awaitEnd(Complete)
				// What was allowed for one digest is not for the next.
				c.patch(desiredPath, `{"data":{"digest":%q}}`, r.digest())
				c.equal("cordoned", m.in(c.awaitEnd(Halted)).Cordoned, false)
				c.equal("release", m.runs(), v3)

				c.want(r, allow)
				c.awaitEnd(Complete)
				c.equal("release", m.runs(), r)
			})
		})
	}
}

func TestRevertInGitGoesBackOnlyToWhatTheClusterRan(t *testing.T) {
	for name, sync := range map[string]func(*testCluster, release){
		"a file that allows it": func(c *testCluster, r release) { c.want(r, Allow{Revert: true}) },
		"any file that Flux syncs": func(c *testCluster, r release) {
			c.want(r, Allow{})
			c.patch(desiredPath, `{"metadata":{"labels":{"kustomize.toolkit.fluxcd.io/name":"platform"}}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, func(c *testCluster) {
				first := c.addMachine("a", "worker", v2)
				sync(c, v3)
				c.awaitEnd(Complete)
				joinedLater := c.addMachine("b", "worker", v3)

				sync(c, v1)
				c.awaitEnd(Halted)
				sync(c, v2)
				c.awaitEnd(Complete)
				c.equal("releases", []release{first.runs(), joinedLater.runs()}, []release{v2, v2})
			})
		})
	}
}

func TestHistoryKeepsWhatNodesRunAndTheLatestOfTheRest(t *testing.T) {
	var history []string
	for i := range 3 * maxHistory {
		history = append(history, release(fmt.Sprint("old ", i)).digest())
	}
	var nodes []*nodeInfo
	for i, digest := range []string{history[0], newDigest} {
		nodes = append(nodes, testNode(fmt.Sprintf("n%d worker done", i)))
		nodes[i].report.Digest = digest
	}
	f := newFleet(sampleDesired(), nodes)
	want := slices.Concat(history[:1], history[2*maxHistory:], []string{newDigest})
	if got := f.extendHistory(history); !slices.Equal(got, want) || !slices.Equal(f.extendHistory(got), want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
