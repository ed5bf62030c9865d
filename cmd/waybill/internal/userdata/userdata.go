// Package userdata writes what a machine reads on its first boot: files, and a
// unit that installs the agent by checksum and applies one digest.
package userdata

import (
	"bytes"
	_ "embed"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/problem"
)

const (
	folder     = "/etc/waybill"
	caFile     = folder + "/registry.crt"
	authFile   = folder + "/auth.json"
	scriptFile = folder + "/first-boot.sh"
	unitName   = "waybill-first-boot.service"
	unitFile   = "/etc/systemd/system/" + unitName
)

var (
	//go:embed first-boot.sh
	scriptText string
	//go:embed waybill-first-boot.service
	unitText string

	bundlePattern   = regexp.MustCompile(`^oci://[\w.:\[\]-]+(/[\w.-]+)+(:[\w.-]+)?@sha256:[0-9a-f]{64}$`)
	mirrorPattern   = regexp.MustCompile(`^(oci://)?[\w.:\[\]-]+(/[a-z0-9._-]+)*/?$`)
	checksumPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// Options says what a machine is to become.
type Options struct {
	// Bundle is oci://HOST/REPOSITORY@sha256:….
	Bundle string
	// AgentURL is where waybill-node is downloaded, and AgentSHA256 its checksum in hex.
	AgentURL, AgentSHA256 string
	// Keys holds PEM public keys. With none, the bundle is trusted by its digest.
	Keys [][]byte
	// Facts that lack node_name get the machine's host name for it.
	Facts              map[string]string
	Group, ImageMirror string
	PlainHTTP          bool
	// Alongside adds the release beside those of other names that the machine's image has.
	Alongside bool
	// CA and Logins are the content of the agent's caFile and authFile.
	CA, Logins []byte
	// Files are put onto the machine too, such as its certificates.
	Files []File
}

// A File is one on the machine.
type File struct {
	Path    string
	Mode    int
	Content []byte
}

// settings is the agent's node.yaml. The facts come last, so that the first boot can add one.
type settings struct {
	APIVersion  string            `yaml:"apiVersion"`
	Kind        string            `yaml:"kind"`
	Group       string            `yaml:"group,omitempty"`
	NoVerify    bool              `yaml:"noVerify,omitempty"`
	ImageMirror string            `yaml:"imageMirror,omitempty"`
	PlainHTTP   bool              `yaml:"plainHTTP,omitempty"`
	CAFile      string            `yaml:"caFile,omitempty"`
	AuthFile    string            `yaml:"authFile,omitempty"`
	Facts       map[string]string `yaml:"facts,omitempty"`
}

// No message quotes a URL or a fact's value, which may hold a password.
func (o Options) check() (problems problem.List) {
	if !bundlePattern.MatchString(o.Bundle) {
		problems.Add(problem.Errorf("BUNDLE", "a new machine takes a release from a registry, by digest").
			WithFix("write oci://HOST/PREFIX/NAME-bundle@sha256:…, with the digest that `waybill inspect` prints"))
	}
	if u, err := url.Parse(o.AgentURL); err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http") || !isLine(o.AgentURL) {
		problems.Add(problem.Errorf("--agent-url", "it is not an http or https URL").WithFix("say where machines can download waybill-node"))
	}
	if !checksumPattern.MatchString(o.AgentSHA256) {
		problems.Add(problem.Errorf("--agent-sha256", "it is not 64 hexadecimal digits").WithFix("copy what `sha256sum waybill-node` prints first"))
	}
	if o.ImageMirror != "" && !mirrorPattern.MatchString(o.ImageMirror) {
		problems.Add(problem.Errorf("--image-mirror", "it is not HOST/PREFIX").WithFix("write it like registry.example.com:5000/k8s"))
	}
	for name, value := range o.Facts {
		if !isLine(name) || !isLine(value) {
			problems.Add(problem.Errorf("--fact", "%q is not one line of UTF-8 text", name))
		}
	}
	return problems.Unique()
}

func isLine(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) })
}

// files returns all but the unit, in order of path.
func (o Options) files() ([]File, error) {
	problems := o.check()
	node := settings{
		APIVersion: "waybill.dev/v1", Kind: "Node", Group: o.Group, NoVerify: len(o.Keys) == 0,
		ImageMirror: o.ImageMirror, PlainHTTP: o.PlainHTTP, Facts: o.Facts,
	}
	files := slices.Clone(o.Files)
	if len(o.CA) > 0 {
		node.CAFile, files = caFile, append(files, File{caFile, 0o644, o.CA})
	}
	if len(o.Logins) > 0 {
		node.AuthFile, files = authFile, append(files, File{authFile, 0o600, o.Logins})
	}
	for i, key := range o.Keys {
		files = append(files, File{fmt.Sprintf("%s/keys/%d.pub", folder, i+1), 0o644, key})
	}
	nodeText, err := marshalYAML(node)
	if err != nil {
		return nil, err
	}
	script, err := o.script()
	if err != nil {
		return nil, err
	}
	files = append(files, File{folder + "/node.yaml", 0o600, nodeText}, File{scriptFile, 0o700, script})
	slices.SortStableFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	for i, file := range files {
		switch {
		case !path.IsAbs(file.Path) || path.Clean(file.Path) != file.Path || file.Path == "/" || !isLine(file.Path):
			problems.Add(problem.Errorf("--file", "%q is not a plain absolute path", file.Path).WithFix("write it like /etc/kubernetes/pki/ca.crt=./ca.crt"))
		case file.Path == unitFile || (i > 0 && files[i-1].Path == file.Path):
			problems.Add(problem.Errorf("--file", "%s would be written twice", file.Path).WithFix("leave it out"))
		case slices.ContainsFunc(append([]File{{Path: unitFile}}, files...), func(f File) bool { return strings.HasPrefix(f.Path, file.Path+"/") }):
			problems.Add(problem.Errorf("--file", "%s is a folder on the machine", file.Path).WithFix("add the file's name to it"))
		}
	}
	return files, problems.Err()
}

func (o Options) script() ([]byte, error) {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	t, err := template.New("").Funcs(template.FuncMap{"quote": quote}).Parse(scriptText)
	if err != nil {
		return nil, err
	}
	var script bytes.Buffer
	err = t.Execute(&script, o)
	return script.Bytes(), err
}

func marshalYAML(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return text.Bytes(), err
}
