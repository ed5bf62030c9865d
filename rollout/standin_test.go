package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/problem"
)

// A release is a name and a version.
type release string

const (
	v1 release = "platform 1.0.0"
	v2 release = "platform 2.0.0"
	v3 release = "platform 3.0.0"
	// silent stops the kubelet's heartbeats, and leaves its last Ready condition as it is.
	silent release = "platform 2.0.0+silent"
	// unready leaves a kubelet that sends heartbeats, and says that it is not ready.
	unready release = "platform 2.0.0+unready"
	// isolating cuts the whole host off from the API.
	isolating release = "platform 2.0.0+isolating"
	other     release = "other 1.0.0"
)

func (r release) digest() string { return fmt.Sprintf("sha256:%064x", string(r)) }

func releaseOf(digest string) release {
	all := []release{v1, v2, v3, silent, unready, isolating, other}
	return all[slices.IndexFunc(all, func(r release) bool { return r.digest() == digest })]
}

// A testCluster is a fake API with stand-in machines, on a clock that runs only while all of them wait.
type testCluster struct {
	*fakeAPI
	t      *testing.T
	client *Client
	wg     sync.WaitGroup
}

func inCluster(t *testing.T, test func(*testCluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &testCluster{fakeAPI: newFakeAPI(), t: t}
		client, err := NewClient(c.config("operator"))
		c.check(err)
		c.client = client
		t.Cleanup(c.wg.Wait)
		test(c)
	})
}

func (c *testCluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *testCluster) equal(what string, got, want any) {
	c.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		c.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (c *testCluster) contains(text string, parts ...string) {
	c.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			c.t.Fatalf("want %q in %q", part, text)
		}
	}
}

func desiredOf(r release, allow Allow) Desired {
	return Desired{Reference: "oci://registry.example.com/stand-in", Digest: r.digest(), Allow: allow}
}

// want sets the desired state with none of the operator's checks, as a sync or an edit does.
func (c *testCluster) want(r release, allow Allow) {
	c.t.Helper()
	c.check(c.client.Start(c.t.Context(), desiredOf(r, allow), nil, true))
}

func (c *testCluster) status() *Status {
	c.t.Helper()
	status, err := c.client.Status(c.t.Context())
	c.check(err)
	return status
}

func (c *testCluster) await(what string, done func(*Status) bool) *Status {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Hour)
	defer cancel()
	var last *Status
	err := c.client.watch(ctx, func(s *Status) bool {
		last = s
		return !done(s)
	})
	if err != nil {
		c.t.Fatalf("waiting until %s: %v; the status is %+v", what, err, last)
	}
	return last
}

// awaitEnd waits until the rollout is complete or halts, which must be as wanted.
func (c *testCluster) awaitEnd(want string) *Status {
	c.t.Helper()
	status := c.await("the rollout ends", func(s *Status) bool { return s.Phase == Complete || s.Phase == Halted })
	if status.Phase != want {
		c.t.Fatalf("the rollout should be %s, and is %+v", want, status)
	}
	return status
}

// A machine is a stand-in for a host and its kubelet. The cluster's lock guards what changes.
type machine struct {
	c           *testCluster
	name, group string
	// generations ends with the release that it runs.
	generations []release
	applies     int
	// drifted is a release that it has had since before those, and whose repair leaves the Node unready.
	drifted release
	// noNetwork keeps the Node from being ready, whatever it runs.
	noNetwork, irreversible bool
	// fetchErr and quorumErr are what Apply and CheckQuorum fail with.
	fetchErr, quorumErr error
	// endAgent ends the agent's process.
	endAgent func()
	// tasks are its agent's.
	tasks []Task
	// certificatesEnd is when its first certificate expires.
	certificatesEnd time.Time
	hardware
}

// addMachine adds a node that runs a release, and starts its kubelet and its agent.
func (c *testCluster) addMachine(name, group string, runs release, tasks ...Task) *machine {
	m := &machine{c: c, name: name, group: group, generations: []release{runs}, tasks: tasks}
	m.heartbeat(0)
	c.wg.Go(func() {
		for beat := 1; kube.Sleep(c.t.Context(), 10*time.Second) == nil; beat++ {
			m.heartbeat(beat)
		}
	})
	m.startAgent()
	c.await(name+" reports", func(s *Status) bool { return m.in(s).State != stateUnmanaged })
	return m
}

func (m *machine) heartbeat(beat int) {
	var (
		ready, bootID string
		off           bool
	)
	m.c.locked(func() {
		ready, bootID, off = "True", fmt.Sprint(m.boots), m.off
		if m.noNetwork || m.current() == unready {
			ready = "False"
		}
	})
	if runs := m.runs(); off || runs == silent || runs == isolating {
		return
	}
	if node := m.node(); node.Name == "" || node.Status.Conditions[0].Status != ready || node.Status.NodeInfo.BootID != bootID {
		m.c.patch("nodes/"+m.name, `{"status":{"conditions":[{"type":"Ready","status":%q}],"nodeInfo":{"bootID":%q}}}`, ready, bootID)
	}
	// This clock is decades off, and runs backwards.
	m.c.patch("namespaces/kube-node-lease/leases/"+m.name, `{"spec":{"renewTime":%q}}`,
		time.Unix(int64(1e6-beat), 0).UTC().Format(time.RFC3339))
}

// A process is one run of an agent. Once it is killed, it reaches neither its host nor the API.
type process struct {
	*machine
	life context.Context
}

func (m *machine) startAgent() {
	life, kill := context.WithCancel(m.c.t.Context())
	m.c.locked(func() { m.endAgent = kill })
	p, config := process{m, life}, m.c.config(m.name)
	config.Transport = p
	m.c.wg.Go(func() {
		options := AgentOptions{Config: config, Node: m.name, Host: p, Machine: p, Tasks: m.tasks, Certificates: p.certificates}
		if err := RunAgent(life, options); err != nil {
			m.c.t.Error(err)
		}
	})
}

func (m *machine) kill() { m.c.locked(func() { m.endAgent() }) }

func (m *machine) current() release { return m.generations[len(m.generations)-1] }

func (m *machine) runs() (r release) {
	m.c.locked(func() { r = m.current() })
	return r
}

func (m *machine) node() (node nodeInfo) {
	m.c.locked(func() { _ = json.Unmarshal(m.c.objects["nodes/"+m.name], &node) }) // It is empty before the kubelet registers.
	return node
}

func (m *machine) in(s *Status) NodeStatus {
	return s.Nodes[slices.IndexFunc(s.Nodes, func(n NodeStatus) bool { return n.Name == m.name })]
}

// awaitApply returns just after the host has changed to a release.
func (m *machine) awaitApply(r release) {
	m.c.t.Helper()
	for start := time.Now(); m.runs() != r; time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > time.Hour {
			m.c.t.Fatalf("%s does not apply %s", m.name, r)
		}
	}
}

func (p process) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := p.life.Err(); err != nil {
		return nil, err
	}
	return p.c.RoundTrip(r)
}

func (p process) Inspect(context.Context) (Installed, error) {
	runs := p.runs()
	installed := Installed{Group: p.group, Release: string(runs), Digest: runs.digest(), Kubernetes: "v1.33.4"}
	if runs == v3 {
		installed.Kubernetes = "v1.34.3"
	}
	return installed, nil
}

func (p process) Runs(digest string) (runs bool, err error) {
	p.c.locked(func() { runs = digest == p.current().digest() || digest == p.drifted.digest() })
	return runs, nil
}

func (p process) Apply(_ context.Context, bundle string, allow Allow, begin func(bool) error) (err error) {
	_, digest, _ := strings.Cut(bundle, "@")
	from, to := p.runs(), releaseOf(digest)
	fromName, fromVersion, _ := strings.Cut(string(from), " ")
	toName, toVersion, _ := strings.Cut(string(to), " ")
	var drifted release
	p.c.locked(func() { err, drifted = p.fetchErr, p.drifted })
	switch {
	case err != nil || from == to:
		return err
	case to == drifted:
		if err := begin(true); err != nil {
			return err
		}
		p.c.locked(func() { p.noNetwork = true })
		time.Sleep(25 * time.Second)
		return nil
	case fromName != toName && !allow.Alongside:
		return problem.Refusedf("it has another name")
	case fromName == toName && semver.MustParse(toVersion).LessThan(semver.MustParse(fromVersion)) && !allow.Downgrade:
		return problem.Refusedf("it is older")
	}
	if err := begin(true); err != nil {
		return err
	}
	// The kubelet that is being replaced sends heartbeats meanwhile.
	time.Sleep(25 * time.Second)
	return p.change(func() { p.generations, p.applies = append(p.generations, to), p.applies+1 })
}

func (p process) Undo(context.Context) error {
	var irreversible bool
	p.c.locked(func() { irreversible = p.irreversible })
	if irreversible {
		return errors.New("its data is newer")
	}
	return p.change(func() { p.generations = p.generations[:len(p.generations)-1] })
}

func (p process) change(edit func()) error {
	if err := p.life.Err(); err != nil {
		return err
	}
	p.c.locked(func() {
		edit()
		p.c.unreachable[p.name] = p.current() == isolating
	})
	return nil
}

func (p process) CheckQuorum(context.Context) (err error) {
	p.c.locked(func() { err = p.quorumErr })
	return err
}
