// Package userdata generates cloud-init and Ignition documents that turn a new machine into a node.
// A document holds the agent's settings and keys, and a unit that downloads the agent, verifies its checksum and installs one release.
//
// It is separate from package agent, which builds only for Linux, because it runs on an operator's machine.
package userdata

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/problem"
)

// openStackLimit is the size of the largest user data that OpenStack accepts, which is 65535 bytes in base64.
const openStackLimit = 65535 / 4 * 3

// Options configures [Generate].
type Options struct {
	// Format is "cloud-init", which is the default, or "ignition".
	Format string
	// Bundle is oci://HOST/REPOSITORY@sha256:DIGEST.
	Bundle string
	// AgentURL is where the machine downloads waybill-node. AgentSHA256 is its checksum, or the line that sha256sum prints.
	// For a release that carries the agent, the checksum defaults to the release's, and the address to the bundle's registry.
	AgentURL, AgentSHA256 string
	// KeyFiles names the public keys that the machine trusts. Each is a file or env://VARIABLE.
	KeyFiles []string
	// NoVerify makes the machine trust the bundle by its digest alone. It is required if KeyFiles is empty.
	NoVerify bool
	// Token, if set, makes the machine join a cluster, which supplies its certificates and facts. It is a join token for workers, or
	// env://VARIABLE.
	Token string
	// Facts holds the node's facts by name. Without node_name, the machine uses its host name.
	Facts map[string]string
	// Group, ImageMirror and PlainHTTP become the settings of the same names in the agent's node.yaml.
	Group, ImageMirror string
	PlainHTTP          bool
	// Alongside adds the release beside those with other names that the machine's image already has.
	Alongside bool
	// CAFile holds the registry's certificate authorities, and AuthFile its login as docker login or podman login writes it.
	CAFile, AuthFile string
	// AuthFor names further registries whose logins are included. Those of the bundle's registry and the mirror always are.
	AuthFor []string
	// Files are copied to the machine, where only root can read them.
	Files []File
	// Observe receives warnings.
	Observe event.Observer
}

// A File says that the local file Source is copied to Path on the machine.
type File struct{ Path, Source string }

// Generate returns the user data. It reads the files that the options name. Unless AgentSHA256 is set, it reads the bundle too.
func Generate(ctx context.Context, options Options) ([]byte, error) {
	encode := cloudInit
	switch options.Format {
	case "", "cloud-init":
	case "ignition":
		encode = ignitionConfig
	default:
		return nil, problem.WithHints(problem.BadInputf("the format is cloud-init or ignition, not %q", options.Format),
			problem.Hint{To: "choose one", Use: "Format", Value: "FORMAT"})
	}
	in, err := readInputs(options)
	if err != nil {
		return nil, err
	}
	// Bad options are reported before any request.
	if _, err := in.files(); err != nil {
		return nil, err
	}
	if in.Agents, err = in.findAgents(ctx); err != nil {
		return nil, err
	}
	document, err := encode(in)
	if err != nil {
		return nil, err
	}
	if len(document) > openStackLimit {
		options.Observe.Send(problem.Warnf("", "the document has %d bytes, and OpenStack takes %d", len(document), openStackLimit).
			WithFix("leave out large files"))
	}
	return document, nil
}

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
		Path      string            `json:"path"`
		Mode      int               `json:"mode"`
		Overwrite bool              `json:"overwrite"`
		Contents  map[string]string `json:"contents"`
	}
	type unit struct {
		Name     string `json:"name"`
		Enabled  bool   `json:"enabled"`
		Contents string `json:"contents"`
	}
	var entries []entry
	for _, file := range files {
		source := "data:;base64," + base64.StdEncoding.EncodeToString(file.Content)
		entries = append(entries, entry{Path: file.Path, Mode: file.Mode, Overwrite: true, Contents: map[string]string{"source": source}})
	}
	text, err := json.MarshalIndent(map[string]any{
		"ignition": map[string]string{"version": "3.3.0"},
		"storage":  map[string][]entry{"files": entries},
		"systemd":  map[string][]unit{"units": {{unitName, true, unitText}}},
	}, "", "  ")
	return append(text, '\n'), err
}
