package builder

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/waybill-dev/waybill/builder/internal/check"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/lock"
	"github.com/waybill-dev/waybill/builder/internal/overlay"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/render"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/problem"
)

// A job takes one input through the stages.
type job struct {
	builder *Builder
	in      Input
	pinning Pinning
	pack    bool
	lock    *lock.File

	release *release.Release
	plan    *resolve.Plan
	parts   []render.Part
	content *render.Output
	// exceptions holds, by component, its own with the release's.
	exceptions map[string]release.Exceptions
	// chartDigests holds the digest of each remote component's archive.
	chartDigests map[string]string
	// vendored holds the archives of remote charts, by the path at which to keep them.
	vendored map[string][]byte
	// recipes holds, by their name in the bundle, the files from which a site makes the generated Secrets.
	recipes map[string][]byte
	// groupImages holds the references that each node group's hosts may run.
	groupImages map[string][]string

	built    Release
	problems problem.List
}

// run returns an error only if the work failed. Bad input is in j.problems.
func (j *job) run(ctx context.Context) error {
	if j.problems.Failed() {
		return nil // the lock is unreadable
	}
	j.release, j.plan, j.problems = j.builder.read(j.in)
	if j.plan == nil {
		return nil
	}
	j.identify()
	versionProblems := checkKubernetes(j.release, j.plan)
	overlays := j.loadOverlays()
	if !j.problems.Failed() {
		return j.build(ctx, overlays)
	}
	if !versionProblems.Failed() && (j.plan.Cluster.Value(label.KubeTag) != "" || j.release.Base.Value == release.BaseNone) {
		j.lookFurther(ctx, overlays)
	}
	return nil
}

// lookFurther adds the problems of later stages to those of the input, so that
// one run lists them all. Refused values have their defaults by now.
func (j *job) lookFurther(ctx context.Context, overlays []*overlay.Overlay) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	earlier := j.problems
	j.problems, j.pack = nil, false
	// With a label refused, the lock may only seem not to fit.
	if slices.ContainsFunc(earlier, func(p problem.Problem) bool { return p.Severity == problem.Error && strings.HasSuffix(p.Label, "_tag") }) && j.pinning == Locked {
		j.pinning = asFarAsLocked
	}
	_ = j.build(ctx, overlays) // the input has failed already, whatever a registry does
	j.problems = append(earlier, j.problems...)
}

// identify checks the name and the version, which a draft may do without.
func (j *job) identify() {
	if j.pinning == Unpinned || j.in.NameOptional {
		j.release.Name.Value = cmp.Or(j.release.Name.Value, "draft")
		j.release.Version.Value = cmp.Or(j.release.Version.Value, "0.0.0")
	}
	j.problems.Add(j.release.CheckIdentity(j.pack)...)
}

func (j *job) loadOverlays() []*overlay.Overlay {
	var overlays []*overlay.Overlay
	for _, name := range j.release.Overlays {
		o, problems := overlay.Load(j.in.files(), name)
		if j.problems.Add(problems...); problems == nil {
			overlays = append(overlays, o)
		}
	}
	return overlays
}

func (j *job) build(ctx context.Context, overlays []*overlay.Overlay) error {
	if j.pinning == Locked && !j.lock.Exists {
		j.problems.Add(problem.Errorf(cmp.Or(j.lock.Path, j.release.File), "--locked needs the lock, which does not exist").
			WithFix("run `waybill lock %s`, or name the lock with --lock", j.in.File))
		return nil
	}
	j.lockRevision()
	j.lockComponents()
	if err := j.gatherParts(ctx); err != nil {
		return err
	}
	var problems problem.List
	j.content, problems = render.Render(j.plan, j.parts)
	j.problems.Add(problems...)
	j.checkPaths()
	// What is missing would make patches miss too.
	if !problems.Failed() && len(j.parts) == len(j.plan.Components) {
		j.applyOverlays(overlays)
	}
	j.content.PlaceInNamespaces(j.plan.Components)
	j.checkPaths()
	j.problems.Add(check.Objects(j.content.Objects, j.plan.Cluster.Kubernetes.Minor)...)
	j.problems.Add(check.Secrets(j.content.Objects, j.content.Groups, j.content.Judged, j.exceptionsOf)...)
	if err := j.pinImages(ctx); err != nil {
		return err
	}
	j.extractSecrets()
	j.describe()
	for _, c := range j.plan.Components {
		j.problems.Add(j.exceptionsOf(c.Name).CheckAllowances()...)
	}
	j.attributeProblems()
	if j.problems.Failed() || !j.pack {
		return nil
	}
	if err := j.packAll(); err != nil {
		j.problems.Add(problem.Errorf(j.release.File, "packing the release: %v", err).WithFix("see the limits in docs/formats.md"))
	}
	return nil
}

// attributeProblems gives each problem the component whose object, host file or entry it is about.
func (j *job) attributeProblems() {
	owners := map[string]string{}
	for _, o := range j.content.Objects {
		owners[o.Origin] = o.Component
	}
	for _, group := range j.content.Groups {
		for _, f := range group.Files {
			owners[f.Origin] = f.Component
		}
	}
	for _, c := range j.plan.Components {
		// Entries that are written on one line have one origin.
		if other, taken := owners[c.Origin]; taken && other != c.Name {
			owners[c.Origin] = ""
		} else {
			owners[c.Origin] = c.Name
		}
	}
	for i, p := range j.problems {
		if p.Label == "" {
			j.problems[i].Component = cmp.Or(p.Component, owners[p.Origin])
		}
	}
}

func (j *job) checkPaths() {
	for _, group := range j.content.Groups {
		j.problems.Add(check.Paths(group)...)
	}
}

func (j *job) exceptionsOf(component string) release.Exceptions {
	if exceptions, ok := j.exceptions[component]; ok {
		return exceptions
	}
	return j.release.Exceptions
}
