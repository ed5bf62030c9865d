package node

import (
	"cmp"
	"context"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/node/internal/system"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signature"
)

const (
	defaultGroup = "worker"
	// keptGenerations counts the current generation too.
	keptGenerations = 3
)

var platformPattern = regexp.MustCompile(`^linux/[a-z0-9]+(/[a-z0-9.]+)?$`)

// ApplyOptions says what to apply, and how.
type ApplyOptions struct {
	// Bundle is a folder, an archive, or oci://host/repository@sha256:….
	Bundle string
	// Platform picks the files that come out of images. It defaults to
	// the host's present one, and at first to the agent's own, such as "linux/amd64".
	Platform string
	// Keys are trusted: any one of them must have signed the bundle.
	Keys []signature.Verifier
	// NoVerify accepts the bundle without checking who signed it.
	NoVerify bool
	// Group defaults to the group that the host is in, and at first to "worker".
	Group string
	// Facts holds the given facts by name.
	Facts map[string]Fact
	// Images says how the host's runtimes reach the release's images later, by themselves.
	Images ImageAccess
	// Adopt takes over files and drop-ins that no release owns, and keeps the originals.
	Adopt bool
	// AllowDowngrade allows a lower version than the one that the host has of the release.
	AllowDowngrade bool
	// AllowSkew allows a step of more than one minor version of Kubernetes, and does not compare it with the API server's.
	AllowSkew bool
	// Alongside allows a release that the host does not have, beside those that it has.
	Alongside bool
	// Force allows a service to start on data that it may not be able to read: that of a later
	// version, or of one more than a minor version older. It also allows a lower version, and a step of any size.
	Force bool
	// DryRun plans and checks, and writes nothing.
	DryRun bool
	// BeforeChange, if set, is called when everything is fetched and checked and the
	// host is about to change: the moment to drain it. An error leaves the host as it was.
	// A caller that sets it upgrades hosts in turn, so an API server that is older or down is then a failure to retry, not a refusal.
	BeforeChange func(ctx context.Context, plan *Result) error
}

// A Fact is the value given for a fact.
type Fact struct {
	Value string
	// Origin says where it was given, such as "node.yaml:7", for messages.
	Origin string
	// Shared marks a value that is given for every release and group, so that one may well not use it.
	Shared bool
	// Public marks a value that every user of the host can read where it was given.
	Public bool
}

// Apply takes the host to a release. If the host holds all that it needs, it makes no request.
func (n *Node) Apply(ctx context.Context, options ApplyOptions) (*Result, error) {
	from, err := newPlace(options)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	return n.apply(ctx, from, options)
}

func (n *Node) apply(ctx context.Context, from source, options ApplyOptions) (*Result, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	r, err := n.begin(ctx, options.DryRun)
	if err != nil {
		return nil, err
	}
	defer r.end()
	c := &change{run: r, operation: applyOperation}
	c.adopt, c.force, c.allowSkew = options.Adopt, options.Force, options.AllowSkew
	c.inRollout = options.BeforeChange != nil
	if err := r.connect(from, options, options.Images.mirror()); err != nil {
		return nil, err
	}
	if c.source, err = r.load(ctx, from, options.Keys); err != nil {
		return nil, err
	}
	b := c.source.bundle
	c.release = cmp.Or(r.find(b.Name), &state.Release{Name: b.Name})
	group, err := pickGroup(b, cmp.Or(options.Group, c.release.Current().Group, defaultGroup))
	if err != nil {
		return nil, err
	}
	if len(group.Files) == 0 {
		c.warn(problem.Warnf("", "%s %s has no file for the group %s", b.Name, b.Version, group.Name).
			WithHint(problem.Hint{To: "put its objects on a cluster", Use: "pipeline.Apply", Value: "BUNDLE"}))
	}
	if err := c.checkSuccession(options).Err(); err != nil {
		return nil, problem.Refusedf("%w", err)
	}
	if err := c.render(group, options); err != nil {
		return nil, err
	}
	if mirror := c.target.ImageMirror; mirror != options.Images.mirror() {
		if err := r.connect(from, options, mirror); err != nil {
			return nil, err
		}
	}
	unmet := system.Unmet(n.store.Disk, group, n.now())
	if n.host.Running() {
		unmet = unmet.Strict()
	}
	if err := c.check(ctx, unmet); err != nil {
		return nil, err
	}
	if err := c.extractImageFiles(ctx); err != nil {
		return nil, err
	}
	c.placeInHistory()
	return c.carryOut(ctx, func(plan *Result) error {
		if err := n.host.PullImages(ctx, c.images(group)); err != nil || options.BeforeChange == nil {
			return err
		}
		return options.BeforeChange(ctx, plan)
	})
}

// connect gives a place a client that reads images from mirror.
func (r *run) connect(from source, options ApplyOptions, mirror string) error {
	p, isPlace := from.(*place)
	if !isPlace {
		return nil
	}
	client, err := r.newClient(options.Images, mirror)
	if err != nil {
		return err
	}
	return p.use(client)
}

// check refuses bad options, before the host or the network is touched.
func (o ApplyOptions) check() error {
	if err := checkTrust(o); err != nil {
		return err
	}
	if o.Platform != "" && !platformPattern.MatchString(o.Platform) {
		return problem.BadInputf("%q is not a platform, such as linux/arm64", o.Platform)
	}
	if o.Images.Mirror != "" && o.Images.Mirror != noMirror {
		return desired.CheckLocation(o.Images.mirror())
	}
	return nil
}

func pickGroup(b *bundle.Bundle, name string) (bundle.NodeGroup, error) {
	if group, ok := b.NodeGroup(name); ok {
		return group, nil
	}
	var names []string
	for _, group := range b.NodeGroups {
		names = append(names, group.Name)
	}
	if len(names) == 0 {
		return bundle.NodeGroup{}, problem.BadInputf("%s %s has nothing for hosts", b.Name, b.Version)
	}
	return bundle.NodeGroup{}, problem.WithHints(
		problem.BadInputf("%s %s has no node group %q; it has %s", b.Name, b.Version, name, strings.Join(names, ", ")),
		problem.Hint{To: "choose one of them", Use: "Group", Value: "NAME"})
}

// render makes the target from a group and its facts.
func (c *change) render(group bundle.NodeGroup, options ApplyOptions) error {
	input := desired.FactInput{Declared: group.Facts, Given: map[string]desired.GivenFact{}, Earlier: c.release.Current().Facts, Address: c.address}
	input.Elsewhere = !c.host.Running()
	for name, fact := range options.Facts {
		input.Given[name] = desired.GivenFact(fact)
	}
	values, problems := desired.ResolveFacts(input)
	if problems.Failed() {
		return problems.Err()
	}
	target, more := desired.Generation(c.store.Disk, c.source.bundle, group, values, c.contents)
	problems.Add(more...)
	if problems.Failed() {
		return problems.Err()
	}
	c.warn(problems...)
	target.Source = c.source.String()
	target.Platform = cmp.Or(options.Platform, c.release.Current().Platform, "linux/"+runtime.GOARCH)
	target.Manifest, target.Layer = c.contents.Add(c.source.stored.Manifest), c.contents.Add(c.source.stored.Layer)
	if c.source.proof != nil {
		target.Proof = c.contents.Add(c.source.proof)
	}
	c.secrets = values.Secrets()
	if len(c.secrets) > 0 {
		target.Secrets = c.contents.Add(state.EncodeSecrets(c.secrets))
	}
	c.target, c.apiServer = target, desired.FindAPIServer(group, target, c.contents)
	c.recallImageFiles()
	return c.addAccessFiles(options.Images)
}

// placeInHistory makes the target a new generation, unless it is the current one over again.
func (c *change) placeInHistory() {
	current, target := c.release.Current(), &c.plan.Target
	own := func(g state.Generation) []state.File {
		return slices.DeleteFunc(append([]state.File{}, g.Files...), func(f state.File) bool { return f.Suppresses })
	}
	if target.Digest == current.Digest && target.Group == current.Group &&
		sameJSON(own(*target), own(current)) && sameJSON(target.Services, current.Services) {
		target.Number, target.AppliedAt, target.Source = current.Number, current.AppliedAt, current.Source
		c.earlier = c.release.Generations[1:]
		return
	}
	c.earlier = c.release.Generations[:min(len(c.release.Generations), keptGenerations-1)]
}
