package builder

import (
	"cmp"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/importer"
	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/overlay"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/charts"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

const (
	// stdinFile is the Input.File that stands for Input.Stdin, and stdinName is what messages call it.
	stdinFile = "-"
	stdinName = "stdin"
)

// An Input is a release file, or a label set in one of Magnum's forms, together with the caller's overrides.
type Input struct {
	// FS holds File, the files that it names, and the lock. If it is nil, they are read from the operating system.
	// An absolute path starts at the root of FS, and no path leads out of it.
	FS fs.FS
	// File is a path, or "-" to read Stdin.
	File  string
	Stdin io.Reader
	// Lock is the lock's path. The default is File with the extension .lock. Inputs that have the same path share one lock.
	Lock string
	// Template picks a cluster template by name, if File is in one of Magnum's forms and holds several.
	Template string

	// Name and Version replace the file's.
	Name, Version string
	// NameOptional lets a release without a name or a version build as draft 0.0.0. Unpinned implies it.
	NameOptional bool
	// Labels holds lists such as k=v,k=v, which override the file's labels. Set holds one k=v each, and overrides both.
	Labels, Set []string
	// Origins says what problems and reports call the source of an override. Its keys are "Name", "Version", "Labels", "Set"
	// and, for Import's argument, "KubeTag". The default is the key itself.
	Origins map[string]string

	// Strict makes warnings errors.
	Strict bool
}

func (in Input) files() inputfs.FS { return inputfs.New(in.FS) }

func (in Input) origin(override string) string { return cmp.Or(in.Origins[override], override) }

// displayName returns what messages call the file.
func (in Input) displayName() string {
	if in.File == stdinFile {
		return stdinName
	}
	return in.File
}

// argument returns the file's name for a hint, quoted for a shell.
func (in Input) argument() string { return label.JoinWords([]string{in.File}) }

// lockPath returns the lock's path. It is empty for Stdin, unless Lock is set.
func (in Input) lockPath() string {
	if in.Lock != "" {
		return filepath.Clean(in.Lock)
	}
	if in.File == stdinFile {
		return ""
	}
	extension := filepath.Ext(in.File)
	// In a name such as prod-1.34, the number is not an extension.
	if extension == ".lock" || strings.Trim(extension, ".0123456789") == "" {
		extension = ""
	}
	return filepath.Clean(strings.TrimSuffix(in.File, extension) + ".lock")
}

func (in Input) text() (string, problem.List) {
	if in.File == stdinFile {
		return textfile.Read(stdinName, in.Stdin, release.MaxFileSize)
	}
	return in.files().ReadText(in.File, release.MaxFileSize)
}

// overrides returns the caller's overrides as one more release document. known decides where a value in Labels ends.
func (in Input) overrides(known label.Known) (*release.Document, problem.List) {
	labels, problems := importer.SplitLabels(in.origin("Labels"), in.Labels, known)
	for _, text := range in.Set {
		settings, more := importer.ParseLabel(in.origin("Set"), text)
		labels, problems = append(labels, settings...), append(problems, more...)
	}
	return &release.Document{
		Name:    yamlfile.Text{Value: in.Name, Origin: in.origin("Name")},
		Version: yamlfile.Text{Value: in.Version, Origin: in.origin("Version")},
		Labels:  labels,
	}, problems
}

// resolved is an input that has been read, with its labels resolved. The later stages do not change it.
type resolved struct {
	release  *release.Release
	plan     *resolve.Plan
	overlays []*overlay.Overlay
	// exceptions holds each component's own exceptions together with the release's.
	exceptions map[string]release.Exceptions
}

func (r *resolved) exceptionsOf(component string) release.Exceptions {
	if exceptions, ok := r.exceptions[component]; ok {
		return exceptions
	}
	return r.release.Exceptions
}

// read is the first stage. The result is nil only if the input's own file cannot be read.
func (b *Builder) read(in Input, pinning Pinning, packs bool) (*resolved, problem.List) {
	merged, plan, problems := b.resolve(in)
	if plan == nil {
		return nil, problems
	}
	if pinning == Unpinned || in.NameOptional {
		merged.Name.Value, merged.Version.Value = cmp.Or(merged.Name.Value, "draft"), cmp.Or(merged.Version.Value, "0.0.0")
	}
	problems.Add(merged.CheckIdentity(packs)...)
	r := &resolved{release: merged, plan: plan, exceptions: map[string]release.Exceptions{}}
	for _, c := range plan.Components {
		r.exceptions[c.Name] = c.Add(merged.Exceptions)
	}
	for _, name := range merged.Overlays {
		o, more := overlay.Load(in.files(), name)
		problems.Add(more...)
		if more == nil {
			r.overlays = append(r.overlays, o)
		}
	}
	return r, problems
}

// resolve reads an input and resolves its labels. Both results are nil only if the input's own file cannot be read.
// A Kubernetes version that is too old is the first problem, since importing the input fixes most of the others.
func (b *Builder) resolve(in Input) (*release.Release, *resolve.Plan, problem.List) {
	set, problems := b.load(in)
	if set == nil {
		return nil, nil, problems
	}
	plan, more := set.Catalogue.Resolve(set.Release)
	return set.Release, plan, slices.Concat(checkKubernetes(in, set.Release, plan), problems, more)
}

// load reads an input and the files that it extends, converts those in other tools' forms to release documents,
// and merges them all. The result is nil only if the input's own file cannot be read.
func (b *Builder) load(in Input) (*importer.LabelSet, problem.List) {
	text, problems := in.text()
	if problems != nil {
		return nil, problems
	}
	files, problems := release.ReadFiles(in.files(), in.displayName(), text, importer.IsForeign)
	if files == nil {
		return nil, problems
	}
	// Where a value ends in k=v,k=v depends on the labels that components declare. Only release files can list components.
	own, _ := release.Merge(files) // the merge below reports the same problems
	catalogue, componentProblems := b.catalogue(in.files(), own)
	files, more := importer.Convert(files, in.Template, catalogue.Known())
	problems.Add(more...)
	if files == nil {
		return nil, problems
	}
	overrides, overrideProblems := in.overrides(catalogue.Known())
	merged, more := release.Merge(append(files, release.File{Name: in.displayName(), Document: overrides}))
	set := &importer.LabelSet{Release: merged, Catalogue: catalogue, File: files[len(files)-1], Overrides: overrides}
	return set, slices.Concat(problems, more, componentProblems, overrideProblems)
}

// catalogue returns the release's own components together with the built-in ones, unless its base is none.
func (b *Builder) catalogue(fsys inputfs.FS, r *release.Release) (*resolve.Catalogue, problem.List) {
	var (
		components []*component.Component
		absent     []string
		problems   problem.List
	)
	if r.Base.Value == release.BaseNone {
		absent = component.BuiltinNames(charts.FS())
	} else {
		components, problems = b.builtin()
		components, problems = slices.Clone(components), slices.Clone(problems)
	}
	for _, entry := range r.Components {
		if entry.Origin == "" {
			continue // the entry is not a map, which has been reported
		}
		c, more := component.Load(fsys, entry)
		problems.Add(more...)
		if c != nil {
			components = append(components, c)
		}
	}
	external, externalProblems := b.external()
	catalogue, more := resolve.NewCatalogue(components, external, absent)
	return catalogue, slices.Concat(problems, externalProblems, more)
}

// checkKubernetes reports a version outside the range that the built-in components are written for.
func checkKubernetes(in Input, r *release.Release, plan *resolve.Plan) problem.List {
	version, origin := plan.Cluster.Kubernetes, plan.Cluster.Origin(label.KubeTag)
	switch {
	case r.Base.Value == release.BaseNone:
	case version.Minor < label.OldestMinor:
		return problem.List{problem.Errorf(origin, "Kubernetes %s is too old to build; the oldest minor is 1.%d",
			version.Version, label.OldestMinor).WithLabel(label.KubeTag).
			WithHint(problem.Hint{To: "describe a new cluster on a current version", Use: "Import.KubeTag", Value: in.argument()})}
	case version.Minor > label.NewestMinor:
		return problem.List{problem.Warnf(origin, "Kubernetes %s is newer than 1.%d, the newest that this Waybill knows, "+
			"so addons get the versions for 1.%[2]d", version.Version, label.NewestMinor).
			WithLabel(label.KubeTag).WithFix("upgrade Waybill, or set the addons' tags yourself")}
	}
	return nil
}
