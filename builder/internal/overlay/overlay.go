// Package overlay applies overlays to a release's objects and host files, and builds users' kustomize folders. It is the only package
// that runs kustomize.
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

// These annotations are added before kustomize runs, and removed afterwards.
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

// Load loads the built-in overlay of that name, or else the folder at that path.
func Load(fsys inputfs.FS, name release.Path) (*Overlay, problem.List) {
	o := &Overlay{origin: name.Origin}
	if info, err := fs.Stat(overlays.FS(), name.Value); err == nil && info.IsDir() && name.Value != "." {
		o.tree, o.builtin = load(overlays.FS(), name.Value, "overlays/"+name.Value, name.Origin), true
	} else {
		o.tree = loadDir(fsys, name.Local(), name.Origin)
	}
	problems := o.tree.problems
	switch {
	case name.IsRemote():
		return nil, problem.List{problem.Errorf(name.Origin, "a remote overlay cannot be locked").
			WithFix("download it and name the folder")}
	case problems != nil && o.tree.kind == "" && !strings.ContainsAny(name.Value, `/\`):
		problems[0] = problems[0].WithFix("name a folder, or one of the ready overlays: %s", strings.Join(builtinNames(), ", "))
	case problems == nil && o.tree.kind != types.ComponentKind:
		problems.Add(problem.Errorf(name.Origin, "%s is a %s, but an overlay must be a kustomize Component", name.Value, o.tree.kind).
			WithFix("start its kustomization.yaml with `apiVersion: %s` and `kind: %s`", types.ComponentVersion, types.ComponentKind))
	}
	// Use the name as it is written, so that the result does not depend on where the release file is.
	base := path.Base(strings.ReplaceAll(filepath.ToSlash(name.Value), `\`, "/"))
	o.Component = strings.TrimRight("overlay-"+strings.Trim(notInNamePattern.ReplaceAllString(strings.ToLower(base), "-"), "-"), "-")
	return o, problems
}

func builtinNames() []string {
	names, _ := fs.Glob(overlays.FS(), "*/kustomization.yaml") // the pattern is valid
	for i, name := range names {
		names[i] = path.Dir(name)
	}
	return names
}

// Apply returns the objects after the overlay, and changes the groups' files in place. on says which components are enabled. taken lists
// the user's components that have the name of a built-in one.
func (o *Overlay) Apply(
	objects []*object.Object, groups []*host.Group, on map[string]bool, taken []string,
) ([]*object.Object, problem.List) {
	if !o.builtin || len(taken) == 0 {
		return o.apply(objects, groups, on)
	}
	// A built-in overlay targets the built-in components, so the user's components of the same names are renamed while it runs.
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
	in, kept := partition(all, o.tree.affects)
	if o.tree.renames != "" && slices.ContainsFunc(slices.Concat(in, o.tree.own), isHostFile) {
		return objects, problem.List{problem.Errorf(o.tree.renames,
			"this would also rename the overlay's host files, whose name is their path and whose namespace is their node group").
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
	out = o.restoreOwners(slices.Concat(out, kept), in, on)
	if problems.Failed() {
		return objects, problems
	}
	filesOut, objects := partition(out, isHostFile)
	return objects, updateGroups(groups, filesOut)
}

// restoreOwners reads each object's component and origin back from its annotations. If a patch has replaced those, it takes them from
// the input with the same name. It drops the objects of disabled components.
func (o *Overlay) restoreOwners(objects, inputs []*object.Object, on map[string]bool) []*object.Object {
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
