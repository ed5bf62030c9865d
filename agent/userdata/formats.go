package userdata

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
)

// cloudInit returns a #cloud-config document.
func cloudInit(in inputs) ([]byte, error) {
	files, err := in.files()
	if err != nil {
		return nil, err
	}
	type entry struct {
		Path        string `yaml:"path"`
		Permissions string `yaml:"permissions"`
		Encoding    string `yaml:"encoding,omitempty"`
		Content     string `yaml:"content"`
	}
	var config struct {
		Files    []entry    `yaml:"write_files"`
		Commands [][]string `yaml:"runcmd"`
	}
	for _, file := range append(files, file{unitFile, 0o644, []byte(unitText)}) {
		e := entry{Path: file.Path, Permissions: fmt.Sprintf("%04o", file.Mode), Content: string(file.Content)}
		if !isPlainText(file.Content) {
			e.Encoding, e.Content = "b64", base64.StdEncoding.EncodeToString(file.Content)
		}
		config.Files = append(config.Files, e)
	}
	config.Commands = [][]string{{"systemctl", "enable", "--now", "--no-block", unitName}}
	text, err := marshalYAML(config)
	return append([]byte("#cloud-config\n"), text...), err
}

// isPlainText reports whether content is lines of ASCII, which every YAML parser reads the same way.
func isPlainText(content []byte) bool {
	return bytes.HasSuffix(content, []byte("\n")) && content[0] > ' ' &&
		!bytes.ContainsFunc(content, func(r rune) bool { return r > '~' || (r < ' ' && r != '\n' && r != '\t') })
}

// ignitionConfig returns a config of specification 3.3, which Fedora CoreOS and Flatcar both read.
func ignitionConfig(in inputs) ([]byte, error) {
	files, err := in.files()
	if err != nil {
		return nil, err
	}
	type entry struct {
		Path      string `json:"path"`
		Mode      int    `json:"mode"`
		Overwrite bool   `json:"overwrite"`
		Contents  struct {
			Source string `json:"source"`
		} `json:"contents"`
	}
	type unit struct {
		Name     string `json:"name"`
		Enabled  bool   `json:"enabled"`
		Contents string `json:"contents"`
	}
	var config struct {
		Ignition struct {
			Version string `json:"version"`
		} `json:"ignition"`
		Storage struct {
			Files []entry `json:"files"`
		} `json:"storage"`
		Systemd struct {
			Units []unit `json:"units"`
		} `json:"systemd"`
	}
	config.Ignition.Version, config.Systemd.Units = "3.3.0", []unit{{unitName, true, unitText}}
	for _, file := range files {
		e := entry{Path: file.Path, Mode: file.Mode, Overwrite: true}
		e.Contents.Source = "data:;base64," + base64.StdEncoding.EncodeToString(file.Content)
		config.Storage.Files = append(config.Storage.Files, e)
	}
	text, err := json.MarshalIndent(config, "", "  ")
	return append(text, '\n'), err
}
