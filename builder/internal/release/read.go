package release

import (
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/magnum"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

const (
	maxFileSize     = 1 << 20
	maxExtendsDepth = 32
	// maxFilesRead stops files that each extend the next one twice.
	maxFilesRead = 256
)

// Stdin is the file name that stands for standard input.
const Stdin = "-"

// stdinName is what messages call it.
const stdinName = "stdin"

// A Document is one file as it is written.
type Document struct {
	yamlfile.Header
	Name       yamlfile.Text         `yaml:"name"`
	Version    yamlfile.Text         `yaml:"version"`
	Base       yamlfile.Text         `yaml:"base"`
	Extends    paths                 `yaml:"extends"`
	Labels     Labels                `yaml:"labels"`
	Platforms  []yamlfile.Text       `yaml:"platforms"`
	NodeGroups map[string]*NodeGroup `yaml:"nodeGroups"`
	Components []Component           `yaml:"components"`
	Overlays   []Path                `yaml:"overlays"`
	Images     []yamlfile.Text       `yaml:"images"`

	SignedImages []SignedImage `yaml:"signedImages"`
	Exceptions
}

// paths is a list, or one path by itself.
type paths []Path

func (p *paths) UnmarshalNode(d *yamlfile.Decoder, field string, n *yaml.Node) {
	if n.Kind == yaml.ScalarNode {
		n = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{n}}
	}
	d.Decode(field, n, (*[]Path)(p))
}

// Read reads file, or stdin if file is Stdin. template picks among the templates of a file in
// one of Magnum's forms. It returns what it could read beside the problems, and nil if the
// file itself was unreadable.
func Read(fsys inputfs.FS, file string, stdin io.Reader, template string) (*Release, problem.List) {
	r := reader{fsys: fsys, template: template, release: &Release{File: file, NodeGroups: map[string]*NodeGroup{}}}
	var text string
	if file == Stdin {
		r.release.File = stdinName
		text, r.problems = textfile.Read(r.release.File, stdin, maxFileSize)
	} else {
		text, r.problems = r.fsys.ReadText(file, maxFileSize)
	}
	if r.problems != nil || !r.add(r.release.File, text, nil) {
		return nil, r.problems
	}
	if template != "" && !slices.Contains(r.templateNames, template) && !r.problems.Failed() {
		r.problems.Add(magnum.NoSuchTemplate(r.release.File, template, r.templateNames))
	}
	return r.release, append(r.problems, r.release.validate()...)
}

type reader struct {
	fsys      inputfs.FS
	release   *Release
	filesRead int
	problems  problem.List
	// template is the name that was asked for, and templateNames are those that were read.
	template      string
	templateNames []string
}

// add lays a file over the release, after what it extends. chain holds the files that extend it.
func (r *reader) add(file, text string, chain []string) bool {
	if !isRelease(text) {
		return r.addMagnum(file, text, chain == nil)
	}
	root, problems := yamlfile.ParseOne(file, text)
	r.problems.Add(problems...)
	if problems != nil {
		return false
	}
	var doc Document
	d := yamlfile.Decoder{File: file}
	ok := d.DecodeDocument("Release", root, &doc)
	r.problems.Add(d.Problems...)
	if !ok {
		return false
	}
	for _, parent := range doc.Extends {
		r.extend(parent, append(slices.Clip(chain), file))
	}
	r.problems.Add(r.release.merge(&doc, root)...)
	r.release.Root = root // the file that was asked for comes last
	return true
}

func (r *reader) extend(parent Path, chain []string) {
	file := parent.Local()
	r.filesRead++
	switch {
	case parent.IsRemote():
		r.problems.Add(problem.Errorf(parent.Origin, "extends takes files, not a URL").WithFix("download the file and keep it beside this one"))
	case !r.fsys.Exists(file):
		r.problems.Add(problem.Errorf(parent.Origin, "extends %s, which does not exist", file).WithFix("write the path relative to this file"))
	case slices.ContainsFunc(chain, func(earlier string) bool { return r.fsys.RealPath(earlier) == r.fsys.RealPath(file) }):
		r.problems.Add(problem.Errorf(parent.Origin, "extends makes a cycle: %s -> %s", strings.Join(chain, " -> "), file).
			WithFix("remove one of these extends"))
	case len(chain) > maxExtendsDepth || r.filesRead > maxFilesRead:
		r.problems.Add(problem.Errorf(parent.Origin, "extends goes past the limit of %d levels or %d files", maxExtendsDepth, maxFilesRead).
			WithFix("merge some of the files"))
	default:
		text, problems := r.fsys.ReadText(file, maxFileSize)
		r.problems.Add(problems...)
		if problems == nil {
			r.add(file, text, chain)
		}
	}
}
