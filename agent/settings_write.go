package agent

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/registry/signature"
)

const registryCAFile = "/etc/waybill/registry.crt"

// saveSettings records what later applies and rollouts need: the trusted keys, the group, the registry's settings and the facts.
func (a *Agent) saveSettings(options ApplyOptions, facts map[string]string) error {
	if err := a.saveKeys(options.Keys); err != nil {
		return err
	}
	return a.editSettings(facts, func(top *yaml.Node) error { return a.setOptions(top, options) })
}

func (a *Agent) setOptions(top *yaml.Node, options ApplyOptions) error {
	setField(top, "group", options.Group)
	if options.NoVerify || slices.ContainsFunc(top.Content, func(n *yaml.Node) bool { return n.Value == "noVerify" }) {
		setField(top, "noVerify", options.NoVerify)
	}
	if options.ImageMirror != "" {
		setField(top, "imageMirror", options.ImageMirror)
	}
	if options.PlainHTTP != nil {
		setField(top, "plainHTTP", *options.PlainHTTP)
	}
	if len(options.CA) > 0 && (options.CAFile != "" || field(top, "caFile").Value == "") {
		if err := a.hostFile(registryCAFile).write(options.CA, 0o644); err != nil {
			return err
		}
		setField(top, "caFile", registryCAFile)
	}
	if options.SiteFile != "" {
		site, err := filepath.Abs(options.SiteFile)
		root, rootErr := underRoot(a.options.Root, "/")
		if err := errors.Join(err, rootErr); err != nil {
			return err
		}
		setField(top, "site", path.Join("/", strings.TrimPrefix(site, root+"/")))
	}
	return nil
}

// editSettings calls edit, if that is set, and sets the facts. The rest of the settings file stays, with its comments.
func (a *Agent) editSettings(facts map[string]string, edit func(top *yaml.Node) error) error {
	file := a.hostFile(hostpath.SettingsFile)
	document, err := parseSettings(file)
	if err == nil && edit != nil {
		err = edit(document.Content[0])
	}
	if err != nil {
		return err
	}
	mapping := field(document.Content[0], "facts")
	if mapping.Kind != yaml.MappingNode {
		*mapping = yaml.Node{Kind: yaml.MappingNode}
	}
	for _, name := range slices.Sorted(maps.Keys(facts)) {
		setField(mapping, name, facts[name])
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(document); err != nil {
		return err
	}
	return file.write(text.Bytes(), 0o600)
}

// parseSettings returns the document of a settings file that loadSettings has accepted, or a new one.
func parseSettings(file hostFile) (*yaml.Node, error) {
	raw, err := file.read()
	if errors.Is(err, os.ErrNotExist) {
		raw, err = []byte("apiVersion: waybill.dev/v1\nkind: Node\n"), nil
	}
	text, problems := textfile.Decode(file.path, raw)
	var document yaml.Node
	return &document, errors.Join(err, problems.Err(), yaml.Unmarshal([]byte(text), &document))
}

// field returns the value of a key in a mapping. It adds the key if it is missing.
func field(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	value := &yaml.Node{Kind: yaml.ScalarNode}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}

func setField[T string | bool](mapping *yaml.Node, key string, value T) {
	target := field(mapping, key)
	comment := target.LineComment
	_ = target.Encode(value) // Text and truth values always encode.
	target.LineComment = comment
}

// saveKeys adds the keys that the host does not trust yet to its folder of keys.
func (a *Agent) saveKeys(keys []signature.Verifier) error {
	present, _ := trustedKeys(a.options.Root, ApplyOptions{}) // A folder with no key yet is no fault here.
	for _, key := range publicKeys(keys) {
		if slices.ContainsFunc(publicKeys(present), func(other *signature.Key) bool { return other.Fingerprint == key.Fingerprint }) {
			continue
		}
		name := strings.TrimPrefix(key.Fingerprint, "sha256:")[:12] + ".pub"
		if err := a.hostFile(path.Join(hostpath.KeyFolder, name)).write([]byte(key.PEM), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// publicKeys returns the verifiers that can be written to a file.
func publicKeys(verifiers []signature.Verifier) (keys []*signature.Key) {
	for _, verifier := range verifiers {
		if key, ok := verifier.(*signature.Key); ok {
			keys = append(keys, key)
		}
	}
	return keys
}
