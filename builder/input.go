package builder

import (
	"cmp"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/importer"
	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/release"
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
