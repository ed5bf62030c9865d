package node

import (
	"cmp"
	"context"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/node/internal/system"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signature"
)

const (
	defaultGroup = "worker"
	// keptGenerations is the length of a release's history, including the current generation.
	keptGenerations = 3
)

var platformPattern = regexp.MustCompile(`^linux/[a-z0-9]+(/[a-z0-9.]+)?$`)

// ApplyOptions says what to apply, and how.
type ApplyOptions struct {
	ChangeOptions
	// Bundle is a folder, an archive, or oci://host/repository@sha256:….
	Bundle string
	// Platform, such as "linux/amd64", selects the variant of the images and carried files that host files come from. It defaults to
	// the platform of the previous apply, and then to that of the calling program.
	Platform string
	// Keys are the trusted keys. At least one of them must have signed the bundle.
	Keys []signature.Verifier
	// NoVerify accepts the bundle without checking who signed it.
	NoVerify bool
	// Group is the node group to apply. It defaults to the group of the previous apply, and then to "worker".
	Group string
	// Facts holds the given facts by name.
	Facts map[string]Fact
	// ImageMirror, written HOST/PREFIX, is where the images of a release without a prefix were mirrored to. The value "none" takes the host
	// off its mirror. This field and those up to NoLogin serve the apply, and later containerd, the kubelet and podman. One that is not set
	// keeps the host's current value, as long as the registry (the mirror, or that of the image prefix) is the same.
	ImageMirror string
	// PlainHTTP says whether the mirror may use HTTP.
	PlainHTTP *bool
	// CA holds the registry's certificate authorities, in PEM.
	CA []byte
	// Keychain, if set, supplies the registry's credentials, which are written to the host.
	Keychain authn.Keychain
	// NoCA and NoLogin remove the certificates and the login that the host has.
	NoCA, NoLogin bool
	// AllowDowngrade allows a lower version of the release than the host has.
	AllowDowngrade bool
	// AllowSkew allows a step of more than one minor version of Kubernetes, and does not compare it with the API server's.
	AllowSkew bool
	// Alongside allows adding a release with a new name to a host that already has one.
	Alongside bool
	// BeforeChange, if set, is called after everything has been fetched and checked, just before the host changes. It is the place to drain
	// the node. If it returns an error, the host is left unchanged. Setting it marks the apply as part of a rollout, in which an API server
	// that is older or unreachable is an error to retry, and not a refusal.
	BeforeChange func(ctx context.Context, plan *Result) error
	// NoSnapshot changes etcd's version without taking a snapshot first.
	NoSnapshot bool
	// Irreversible keeps the new files even if the services do not come up. It suits a change that others depend on as soon as it is
	// made, such as starting a member that etcd counts towards its quorum.
	Irreversible bool
	// Wait waits for another process that is at work on the host, up to the Node's timeout, instead of failing at once.
	Wait bool
}

// A Fact is a value that differs between hosts, such as the node's name. It fills a placeholder in the release's files.
type Fact struct {
	Value string
	// Origin says where it was given, such as "node.yaml:7", for messages.
	Origin string
	// Shared marks a value that is given for all releases and groups, so there is no warning if this group does not use it.
	Shared bool
	// Public marks a value that came from a world-readable file. That causes a warning if the fact is a secret.
	Public bool
	// Err says why the value could not be read. It is reported only if the node group needs the fact.
	Err error
}

// Apply installs or upgrades a release. If a service does not stay up, it restores the previous generation. It makes no request if the host
// already has everything that it needs.
func (n *Node) Apply(ctx context.Context, options ApplyOptions) (*Result, error) {
	from := &location{name: options.Bundle, keys: options.Keys}
	defer from.Close()
	return n.apply(ctx, from, options)
}

func (n *Node) apply(ctx context.Context, from source, options ApplyOptions) (*Result, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	r, err := n.beginApply(ctx, options)
	if err != nil {
		return nil, err
	}
	defer r.end()
	c, group, err := r.newApply(ctx, from, options)
	if err != nil {
		return nil, err
	}
	problems := c.unmet(group)
	if options.Check != nil {
		problems.Add(options.Check(ctx, c.describeTarget(group))...)
	}
	if err := c.check(ctx, problems); err != nil {
		return nil, err
	}
	if err := c.extractImageFiles(ctx); err != nil {
		return nil, err
	}
	c.numberTarget()
	return c.execute(ctx, func(plan *Result) error {
		staged := system.Staged{Generation: c.plan.Target, Blobs: c.blobs()}
		if err := n.host.TryAgent(ctx, c.release.Current(), staged); err != nil {
			return err
		}
		if err := n.host.PullImages(ctx, staged, c.images(group)); err != nil {
			return err
		}
		if options.BeforeChange != nil {
			if err := options.BeforeChange(ctx, plan); err != nil {
				return err
			}
		}
		if options.NoSnapshot {
			return nil
		}
		return c.snapshotBeforeUpgrade(ctx)
	})
}

func (n *Node) beginApply(ctx context.Context, options ApplyOptions) (*run, error) {
	if options.Wait {
		return n.beginWaiting(ctx, options.DryRun)
	}
	return n.begin(ctx, options.DryRun)
}

// newApply verifies the bundle, and returns the change that has its node group as the target.
func (r *run) newApply(ctx context.Context, from source, options ApplyOptions) (*change, bundle.NodeGroup, error) {
	c := &change{run: r, operation: applyOperation}
	c.adopt, c.force, c.allowSkew = options.Adopt, options.Force, options.AllowSkew
	c.inRollout, c.irreversible = options.BeforeChange != nil, options.Irreversible
	if err := r.connect(from, options, options.mirror()); err != nil {
		return nil, bundle.NodeGroup{}, err
	}
	var err error
	if c.source, err = r.load(ctx, from, options.Keys); err != nil {
		return nil, bundle.NodeGroup{}, err
	}
	b := c.source.bundle
	c.release = cmp.Or(r.find(b.Name), &state.Release{Name: b.Name})
	group, err := pickGroup(b, cmp.Or(options.Group, c.release.Current().Group, defaultGroup))
	if err != nil {
		return nil, bundle.NodeGroup{}, err
	}
	if len(group.Files) == 0 {
		c.warn(problem.Warnf("", "%s %s has no file for the group %s", b.Name, b.Version, group.Name).
			WithHint(problem.Hint{To: "put its objects on a cluster", Use: "pipeline.Apply", Value: "BUNDLE"}))
	}
	if err := c.checkUpgradePath(options).Err(); err != nil {
		return nil, bundle.NodeGroup{}, problem.Refusedf("%w", err)
	}
	if err := c.render(group, options); err != nil {
		return nil, bundle.NodeGroup{}, err
	}
	if mirror := c.target.ImageMirror; mirror != options.mirror() {
		if err := r.connect(from, options, mirror); err != nil {
			return nil, bundle.NodeGroup{}, err
		}
	}
	return c, group, nil
}

// unmet lists the group's requirements that the host does not meet. In a folder they are only warnings.
func (c *change) unmet(group bundle.NodeGroup) problem.List {
	unmet := system.Unmet(c.store.Disk, group, c.now())
	if c.host.Running() {
		unmet = unmet.Strict()
	}
	return c.checkCertificates(unmet)
}

// check validates the options before the host or the network is touched.
func (o ApplyOptions) check() error {
	skip := problem.Hint{To: "trust the bundle by its digest alone", Use: "NoVerify"}
	switch {
	case strings.HasPrefix(o.Bundle, "oci://") && !strings.Contains(o.Bundle, "@sha256:"):
		// The location is not quoted, since it may hold a password.
		err := problem.BadInputf("a host takes a release from a registry by digest only, since a tag can move; " +
			"write oci://HOST/PREFIX/NAME-bundle@sha256:DIGEST")
		return problem.WithHints(err, problem.Hint{To: "see the digest", Use: "Inspect", Value: "BUNDLE"})
	case o.NoVerify && len(o.Keys) > 0:
		return problem.WithHints(problem.BadInputf("a key is given and verification is turned off; choose one of them"),
			problem.Hint{To: "check the signature", Use: "KeyFiles", Value: "FILE"}, skip)
	case !o.NoVerify && len(o.Keys) == 0:
		return problem.WithHints(problem.BadInputf("no key is trusted to sign releases; put a public key into %s", hostpath.KeyFolder),
			problem.Hint{To: "trust a key from elsewhere", Use: "KeyFiles", Value: "cosign.pub"}, skip)
	case o.Platform != "" && !platformPattern.MatchString(o.Platform):
		return problem.BadInputf("%q is not a platform, such as linux/arm64", o.Platform)
	case o.ImageMirror != "" && o.ImageMirror != noMirror:
		return desired.CheckLocation(o.mirror())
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

// render builds the target generation from a node group and the host's facts.
func (c *change) render(group bundle.NodeGroup, options ApplyOptions) error {
	input := desired.FactInput{
		Declared: group.Facts, Given: map[string]desired.GivenFact{}, Earlier: c.release.Current().Facts,
		Address: c.address, Elsewhere: !c.host.Running(),
	}
	texts := map[string]string{}
	for name, fact := range options.Facts {
		input.Given[name], texts[name] = desired.GivenFact(fact), fact.Value
	}
	values, problems := desired.ResolveFacts(input)
	problems.Add(c.source.bundle.CheckSite(texts)...)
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
	c.reuseImageFiles()
	if err := c.pinCarriedFiles(); err != nil {
		return err
	}
	return c.addAccessFiles(options)
}

// numberTarget decides whether the target is a new generation or repeats the current one, and which earlier generations are kept.
func (c *change) numberTarget() {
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

// checkUpgradePath lists the reasons why the bundle should not replace what the host has. A signature shows who built a release, but not
// that this host is meant to run it now.
func (c *change) checkUpgradePath(options ApplyOptions) (problems problem.List) {
	b, current := c.source.bundle, c.release.Current()
	if len(c.release.Generations) == 0 && len(c.releases) > 0 && !options.Alongside {
		problems.Add(problem.Errorf("", "the host runs %s, and %s is a release of another name", strings.Join(c.names(), ", "), b.Name).
			WithFix("check that this is the right bundle").WithHint(problem.Hint{To: "run both", Use: "Alongside"}))
	}
	from, to, ok := parseVersions(current.Version, b.Version)
	if ok && to.LessThan(from) && !options.AllowDowngrade && !options.Force {
		problems.Add(problem.Errorf("", "%s %s is older than %s, which the host runs", b.Name, b.Version, current.Version).
			WithFix("if it is an earlier generation of this host, roll back instead").
			WithHint(problem.Hint{To: "downgrade on purpose", Use: "AllowDowngrade"}))
	}
	from, to, ok = parseVersions(current.Kubernetes, b.Kubernetes)
	if !ok || options.AllowSkew || options.Force {
		return problems
	}
	if step := int(to.Minor()) - int(from.Minor()); step > 1 || step < -1 {
		problems.Add(problem.Errorf("", "going from Kubernetes %s to %s would skip a minor version", current.Kubernetes, b.Kubernetes).
			WithFix("apply a release of %d.%d first", from.Major(), int(from.Minor())+max(-1, min(step, 1))).
			WithHint(problem.Hint{To: "take the whole step on a drained worker", Use: "AllowSkew"}))
	}
	return problems
}

func parseVersions(a, b string) (first, second *semver.Version, ok bool) {
	first, firstErr := semver.NewVersion(a)
	second, secondErr := semver.NewVersion(b)
	return first, second, firstErr == nil && secondErr == nil
}
