// Package overlay is the only one that runs kustomize: it applies overlays to a
// release's objects and host files, and builds users' kustomize folders.
package overlay

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/waybill-dev/waybill/builder/internal/host"
	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/overlays"
	"github.com/waybill-dev/waybill/problem"
)

// Objects carry these annotations through kustomize, and lose them afterwards.
const (
	componentKey = "waybill.dev/component"
	originKey    = "waybill.dev/origin"
)

// An Overlay is a kustomize Component.
type Overlay struct {
	// Component is the name under which the objects that it adds are listed.
	Component string

	tree    *tree
	origin  string
	builtin bool
}

var notInNamePattern = regexp.MustCompile(`[^a-z0-9]+`)

// Load loads a ready overlay by its name, or else the folder at that path.
func Load(fsys inputfs.FS, name release.Path) (*Overlay, problem.List) {
	o := &Overlay{origin: name.Origin}
	if info, err := fs.Stat(overlays.FS(), name.Value); err == nil && info.IsDir() && name.Value != "." {
		o.tree, o.builtin = loadReady(name.Value, name.Origin), true
	} else {
		o.tree = loadDir(fsys, name.Local(), name.Origin)
	}
	problems := o.tree.problems
	switch {
	case name.IsRemote():
		return nil, problem.List{problem.Errorf(name.Origin, "a remote overlay cannot be locked").WithFix("download it and name the folder")}
	case problems != nil && o.tree.kind == "" && !strings.ContainsAny(name.Value, `/\`):
		problems[0] = problems[0].WithFix("name a folder, or one of the ready overlays: %s", strings.Join(readyNames(), ", "))
	case problems == nil && o.tree.kind != types.ComponentKind:
		problems.Add(problem.Errorf(name.Origin, "%s is a %s, but an overlay must be a kustomize Component", name.Value, o.tree.kind).
			WithFix("start its kustomization.yaml with `apiVersion: %s` and `kind: %s`", types.ComponentVersion, types.ComponentKind))
	}
	// The name as it is written, so that it does not depend on where the release file lies.
	base := path.Base(strings.ReplaceAll(filepath.ToSlash(name.Value), `\`, "/"))
	o.Component = strings.TrimRight("overlay-"+strings.Trim(notInNamePattern.ReplaceAllString(strings.ToLower(base), "-"), "-"), "-")
	return o, problems
}

func readyNames() []string {
	names, _ := fs.Glob(overlays.FS(), "*/kustomization.yaml") // the pattern is valid
	for i, name := range names {
		names[i] = path.Dir(name)
	}
	return names
}

// Apply returns the objects after the overlay, and changes the groups' files in
// place. on tells which components are on, and taken which of them have the name of a built-in one.
func (o *Overlay) Apply(
	objects []*object.Object, groups []*host.Group, on map[string]bool, taken []string,
) ([]*object.Object, problem.List) {
	if !o.builtin || len(taken) == 0 {
		return o.apply(objects, groups, on)
	}
	// A ready overlay means the built-in components, so their namesakes pass through it under other names.
	const ownPrefix = "own."
	on = maps.Clone(on)
	for _, name := range taken {
		on[name], on[ownPrefix+name] = false, on[name]
	}
	for _, x := range objects {
		if slices.Contains(taken, x.Component) {
			x.Component = ownPrefix + x.Component
		}
	}
	objects, problems := o.apply(objects, groups, on)
	for _, x := range objects {
		x.Component = strings.TrimPrefix(x.Component, ownPrefix)
	}
	return objects, problems
}

func (o *Overlay) apply(objects []*object.Object, groups []*host.Group, on map[string]bool) ([]*object.Object, problem.List) {
	files, err := hostObjects(groups)
	if err != nil {
		return objects, problem.List{problem.Errorf(o.origin, "%v", err)}
	}
	all := slices.Concat(objects, files)
	for _, x := range all {
		x.Annotate(componentKey, x.Component)
		x.Annotate(originKey, x.Origin)
	}
	in, kept := partition(all, o.tree.reaches)
	if o.tree.renames != "" && slices.ContainsFunc(slices.Concat(in, o.tree.own), isHostFile) {
		return objects, problem.List{problem.Errorf(o.tree.renames, "this would also rename the overlay's host files, whose name is their path and whose namespace is their node group").
			WithFix("move the host files and their patches into an overlay of their own")}
	}
	out, problems := o.tree.runInBatches(in, o.origin)
	if problems == nil && !o.builtin {
		problems = o.tree.unmatched(all, func() bool {
			_, failed := o.tree.runInBatches(in, o.origin)
			return failed == nil
		})
	} else if unmatched := o.tree.unmatched(all, nil); problems != nil && unmatched != nil {
		problems = unmatched // this says better what kustomize has said
	}
	if problems.Failed() {
		out = in
	}
	out = o.attribute(slices.Concat(out, kept), in, on)
	if problems.Failed() {
		return objects, problems
	}
	filesOut, objects := partition(out, isHostFile)
	return objects, updateGroups(groups, filesOut)
}

// attribute takes each object's component and origin back from its annotations,
// or from its namesake among the inputs if a patch has replaced those.
func (o *Overlay) attribute(objects, inputs []*object.Object, on map[string]bool) []*object.Object {
	before := make(map[object.ID]object.Object, len(inputs))
	byName := map[[2]string]object.Object{}
	for _, x := range inputs {
		before[x.ID()], byName[[2]string{x.Kind(), x.Name()}] = *x, *x
	}
	return slices.DeleteFunc(objects, func(x *object.Object) bool {
		name, origin := x.Annotation(componentKey), x.Annotation(originKey)
		was := before[x.ID()]
		if was.Node == nil && o.tree.renames != "" {
			was = byName[[2]string{x.Kind(), x.Name()}]
		}
		name, origin = cmp.Or(name, was.Component), cmp.Or(origin, was.Origin)
		x.Annotate(componentKey, "")
		x.Annotate(originKey, "")
		isOn, isComponent := on[name]
		x.Component = name
		if origin != "" {
			x.Origin = origin
		} else if !isComponent {
			x.Component = o.Component
		}
		return isComponent && !isOn
	})
}

func partition(objects []*object.Object, test func(*object.Object) bool) (yes, no []*object.Object) {
	for _, o := range objects {
		if test(o) {
			yes = append(yes, o)
		} else {
			no = append(no, o)
		}
	}
	return yes, no
}
