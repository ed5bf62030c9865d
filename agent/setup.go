package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

const pollInterval = 250 * time.Millisecond

// A setup makes a host a node of a cluster. It keeps no record of its progress: each step looks at the host and the cluster, and does
// what is still missing. So it can be run again after a kill.
type setup struct {
	*Agent
	*workFolder
	// options are complete, except for the facts in derived.
	options ApplyOptions
	// flags holds the facts that the caller gave, and earlier the settings as they were at the start.
	flags   map[string]node.Fact
	earlier settings
	// derived holds the facts that the setup has worked out. They win over all others.
	derived map[string]string

	// The remaining fields describe the release, as of the last preview.
	bundle        *bundle.Bundle
	group         bundle.NodeGroup
	facts         map[string]string
	controlPlane  controlPlane
	kubeadmConfig []byte
}

// newSetup completes the options, and waits until no other setup runs. The caller must close it.
func (a *Agent) newSetup(ctx context.Context, options ApplyOptions) (*setup, error) {
	if options.DryRun {
		return nil, problem.BadInputf("setting up a node has no dry run")
	}
	for _, name := range []string{membersFact, stateFact} {
		if fact, given := options.Facts[name]; given {
			return nil, problem.List{problem.Errorf(fact.Origin, "the fact %s is taken from the cluster", name).WithFix("leave it out")}
		}
	}
	work, err := a.lockWorkFolder(ctx)
	if err != nil {
		return nil, err
	}
	s := &setup{Agent: a, workFolder: work, flags: options.Facts, derived: map[string]string{}}
	var settingsErr error
	s.earlier, settingsErr = loadSettings(a.options.Root)
	s.options, err = a.complete(options)
	if err := cmp.Or(settingsErr, err); err != nil {
		work.close()
		return nil, err
	}
	if name, err := os.Hostname(); err == nil && a.options.Root == "" {
		s.offer(nameFact, strings.ToLower(name))
	}
	return s, nil
}

func (s *setup) given(fact string) bool {
	_, given := s.options.Facts[fact]
	return given
}

// offer sets a fact, unless the caller, the settings or the site file gives it.
func (s *setup) offer(fact, value string) {
	if !s.given(fact) && value != "" {
		s.derived[fact] = value
	}
}

func (s *setup) uses(fact string) bool {
	return slices.ContainsFunc(s.group.Facts, func(f bundle.Fact) bool { return f.Name == fact })
}

func (s *setup) requires(file string) bool {
	return slices.ContainsFunc(s.group.Requires, func(r bundle.Requirement) bool { return r.Path == file })
}

func (s *setup) self() member { return member{s.facts[nameFact], s.facts[addressFact]} }

func (s *setup) applyOptions() node.ApplyOptions {
	options := s.options.ApplyOptions
	// The release's own units run the agent too, as soon as they are installed.
	options.Facts, options.Wait = maps.Clone(options.Facts), true
	for name, value := range s.derived {
		options.Facts[name] = node.Fact{Value: value, Shared: true}
	}
	return options
}

// isSupplied reports whether a file is a certificate, a key or a kubeconfig, which a setup supplies itself.
func isSupplied(file string) bool {
	return strings.HasPrefix(file, pkiFolder+"/") || (path.Dir(file) == kubernetesFolder && path.Ext(file) == ".conf")
}

// preview verifies the release, checks the host, and fills in the fields that describe the release. Then it calls visit, if that is set.
func (s *setup) preview(ctx context.Context, visit func(*node.Target) error) error {
	return s.Node.Preview(ctx, s.applyOptions(), isSupplied, func(target *node.Target) error {
		s.bundle, s.group, s.facts = target.Bundle, target.Group, target.Facts
		s.controlPlane, s.kubeadmConfig = controlPlaneOf(target), target.Content(kubeadmConfigFile)
		s.options.Group = target.Group.Name
		if visit == nil {
			return nil
		}
		return visit(target)
	})
}

// checkControlPlane returns an error unless the group runs a control plane that this host can serve.
func (s *setup) checkControlPlane() error {
	if c := s.controlPlane; !c.hasEtcd || !c.hasAPIServer || s.kubeadmConfig == nil || !s.uses(membersFact) {
		return problem.BadInputf("the group %s of %s %s does not run etcd and the API server with kubeadm's certificates",
			s.group.Name, s.bundle.Name, s.bundle.Version)
	}
	// etcd listens on the address, and a member that cannot would hold up every other join.
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", net.JoinHostPort(s.self().address, "0"))
	if err != nil {
		return problem.Refusedf("the fact %s is %s, which is not an address of this host", addressFact, s.self().address)
	}
	return listener.Close()
}

// save writes the settings. They name the node and its address even if those are defaults, which could change.
func (s *setup) save() error {
	facts := maps.Clone(s.derived)
	for name, fact := range s.flags {
		facts[name] = cmp.Or(facts[name], fact.Value)
	}
	facts[nameFact] = s.self().name
	if s.uses(addressFact) {
		facts[addressFact] = s.self().address
	}
	return s.saveSettings(s.options, facts)
}

// installed reports whether an apply of the release has begun on this host.
func (s *setup) installed() (bool, error) {
	releases, err := s.Node.Status()
	return slices.ContainsFunc(releases, func(r node.Status) bool {
		return r.Name == s.bundle.Name && (r.Group == s.group.Name || r.Unfinished != "")
	}), err
}

func (s *setup) apply(ctx context.Context) (*node.Result, error) {
	return s.guardedApply(ctx, s.applyOptions())
}

// register waits for the host's API server and its kubelet. It gives admin.conf its rights, and marks the Node as kubeadm does.
func (s *setup) register(ctx context.Context) error {
	// Before Kubernetes 1.29, admin.conf itself is in system:masters.
	kubeconfig := superAdminKubeconfig
	if !s.hostFile(path.Join(kubernetesFolder, kubeconfig)).exists() {
		kubeconfig = adminKubeconfig
	}
	client, err := s.adminClient(s.controlPlane, kubeconfig)
	if err != nil {
		return err
	}
	return s.await(ctx, "the API server to be ready and the kubelet to register "+s.self().name, func(ctx context.Context) error {
		if err := client.Get(ctx, "/readyz", nil); err != nil {
			return err
		}
		const admins = "kubeadm:cluster-admins"
		if err := client.ApplyObject(ctx, kube.ClusterRoleBinding(admins, "cluster-admin", admins), nil); err != nil {
			return err
		}
		if err := checkReporting(ctx, client, s.self().name); err != nil {
			return err
		}
		return client.MarkControlPlane(ctx, s.self().name)
	})
}

// checkReporting returns an error unless a node's kubelet is in touch with the cluster. The Node alone may be left from a dead machine.
func checkReporting(ctx context.Context, client *kube.Client, name string) error {
	var n kube.Node
	if err := client.Get(ctx, kube.NodePath(name), &n); err != nil || n.Reporting() {
		return err
	}
	return fmt.Errorf("the Node %s exists, and no kubelet reports its status", name)
}

// await calls try until it succeeds, refuses, or the agent's timeout ends. The last failure is part of the error.
func (a *Agent) await(ctx context.Context, what string, try func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, cmp.Or(a.options.Timeout, node.DefaultTimeout), true,
		func(ctx context.Context) (bool, error) {
			err := try(ctx)
			if err == nil || errors.Is(err, problem.ErrRefused) {
				return true, err
			}
			if last == nil {
				a.options.Logger.Info("Waiting for " + what)
			}
			if last == nil || ctx.Err() == nil {
				last = err
			}
			return false, nil
		})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("waiting for %s: %w", what, last)
	}
	return err
}

func (a *Agent) warn(p problem.Problem) { a.options.Logger.Warn(p.Message, "problem", p) }
