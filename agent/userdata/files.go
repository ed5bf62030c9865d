package userdata

import (
	"bytes"
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/problem"
)

const (
	folder     = "/etc/waybill"
	caFile     = folder + "/registry.crt"
	authFile   = folder + "/auth.json"
	tokenFile  = folder + "/join-token"
	scriptFile = folder + "/first-boot.sh"
	unitName   = "waybill-first-boot.service"
	unitFile   = "/etc/systemd/system/" + unitName
)

var (
	//go:embed first-boot.sh
	scriptText string
	//go:embed waybill-first-boot.service
	unitText string
)

// A file is written to the machine.
type file struct {
	Path    string
	Mode    int
	Content []byte
}

// settings is the agent's node.yaml. The facts come last, so that the first-boot script can append one.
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

// files returns every file of the machine except the unit, sorted by path.
func (o inputs) files() ([]file, error) {
	problems := o.check()
	node := settings{
		APIVersion: "waybill.dev/v1", Kind: "Node", Group: o.Group, NoVerify: len(o.keys) == 0,
		ImageMirror: o.ImageMirror, PlainHTTP: o.PlainHTTP, Facts: o.Facts,
	}
	files := slices.Clone(o.extra)
	if len(o.CA) > 0 {
		node.CAFile, files = caFile, append(files, file{caFile, 0o644, o.CA})
	}
	if len(o.logins) > 0 {
		node.AuthFile, files = authFile, append(files, file{authFile, 0o600, o.logins})
	}
	if o.Token != "" {
		files = append(files, file{tokenFile, 0o600, []byte(o.Token + "\n")})
	}
	for i, key := range o.keys {
		files = append(files, file{fmt.Sprintf("%s/%d.pub", hostpath.KeyFolder, i+1), 0o644, key})
	}
	nodeText, err := marshalYAML(node)
	if err != nil {
		return nil, err
	}
	script, err := o.script()
	if err != nil {
		return nil, err
	}
	files = append(files, file{hostpath.SettingsFile, 0o600, nodeText}, file{scriptFile, 0o700, script})
	slices.SortStableFunc(files, func(a, b file) int { return strings.Compare(a.Path, b.Path) })
	problems.Add(checkPaths(files)...)
	return files, problems.Err()
}

// checkPaths reports the paths that a machine could not write. The files must be sorted by path.
func checkPaths(files []file) (problems problem.List) {
	anotherPath := problem.Hint{To: "give the file another path", Use: "Files", Value: "PATH=FILE"}
	for i, f := range files {
		isInside := func(other file) bool { return strings.HasPrefix(other.Path, f.Path+"/") }
		switch {
		case !path.IsAbs(f.Path) || path.Clean(f.Path) != f.Path || f.Path == "/" || !isLine(f.Path):
			problems.Add(problem.Errorf("", "%q is not a plain absolute path", f.Path).
				WithHint(problem.Hint{To: "copy a file", Use: "Files", Value: "/etc/kubernetes/pki/ca.crt=./ca.crt"}))
		case f.Path == unitFile || (i > 0 && files[i-1].Path == f.Path):
			problems.Add(problem.Errorf("", "%s would be written twice", f.Path).WithHint(anotherPath))
		case isInside(file{Path: unitFile}) || slices.ContainsFunc(files, isInside):
			problems.Add(problem.Errorf("", "%s is a folder on the machine", f.Path).WithHint(anotherPath))
		}
	}
	return problems
}

func (o inputs) script() ([]byte, error) {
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
