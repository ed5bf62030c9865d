// Package config reads a host's /etc/waybill/node.yaml.
package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

// Path is where a host keeps its configuration.
const Path = "/etc/waybill/node.yaml"

const maxSize = 1 << 20

// A Config holds what would otherwise be flags of apply.
type Config struct {
	yamlfile.Header
	Bundle      string `yaml:"bundle"`
	Group       string `yaml:"group"`
	Facts       Facts  `yaml:"facts"`
	NoVerify    bool   `yaml:"noVerify"`
	PlainHTTP   *bool  `yaml:"plainHTTP"`
	CAFile      string `yaml:"caFile"`
	AuthFile    string `yaml:"authFile"`
	ImageMirror string `yaml:"imageMirror"`
}

// Facts holds facts by name.
type Facts map[string]node.Fact

// UnmarshalNode implements yamlfile.Unmarshaler. No message repeats a value, which may be a secret.
func (f *Facts) UnmarshalNode(d *yamlfile.Decoder, field string, n *yaml.Node) {
	for name, value := range d.Entries(field, n) {
		switch {
		case value.Style&yaml.TaggedStyle != 0 && value.Tag != "!!str":
			d.Problems.Add(problem.Errorf(d.At(name), "YAML does not read the value of %s as text, for its first character", name.Value).
				WithFix("put it between single quotes"))
		case !yamlfile.IsNull(value) && d.Expect(name.Value, value, yaml.ScalarNode):
			(*f)[name.Value] = node.Fact{Value: value.Value, Origin: d.At(name), Shared: true}
		}
	}
}

// Load reads the configuration under root, which is empty if there is no file.
// Paths in the file are the host's, so they come back with the root before them.
func Load(root string) (Config, error) {
	config := Config{Facts: Facts{}}
	root, err := filepath.Abs(cmp.Or(root, "/"))
	if err != nil {
		return config, err
	}
	name, err := securejoin.SecureJoin(root, Path)
	if err != nil {
		return config, err
	}
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return config, nil
	}
	if err != nil {
		return config, err
	}
	text, problems := textfile.ReadFile(name, maxSize)
	if !problems.Failed() {
		problems = yamlfile.DecodeText(name, text, "Node", &config)
	}
	if problems.Failed() {
		return config, withoutValues(problems, name, text)
	}
	for key, fact := range config.Facts {
		fact.Public = info.Mode()&0o004 != 0
		config.Facts[key] = fact
	}
	for _, file := range []*string{&config.CAFile, &config.AuthFile, &config.Bundle} {
		if *file == "" || (*file == None && file != &config.Bundle) || strings.Contains(*file, "://") {
			continue
		}
		if !path.IsAbs(*file) {
			*file = path.Join(path.Dir(Path), *file)
		}
		if *file, err = securejoin.SecureJoin(root, *file); err != nil {
			return config, err
		}
	}
	return config, nil
}

// withoutValues rewords the one error in which the parser quotes a value: a password that starts with *.
func withoutValues(problems problem.List, file, text string) error {
	for i, p := range problems {
		if strings.Contains(p.Message, "unknown anchor") {
			line := 1 + slices.IndexFunc(strings.Split(text, "\n"), func(line string) bool { return strings.Contains(line, ": *") })
			problems[i] = problem.Errorf(problem.At(file, line), "a value starts with *, which YAML reads as an alias").
				WithFix("put it between single quotes")
		}
	}
	return problems.Err()
}
