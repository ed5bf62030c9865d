package diff

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/credential"
	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// hideSecrets hides a Secret's data, and the values whose key names a credential, in two versions of an object. A report is often posted
// where people can read it who cannot pull the bundle. The report still shows which of the values changed.
func hideSecrets(from, to *yaml.Node, isSecret bool) {
	old, now := secretsIn(from, isSecret), secretsIn(to, isSecret)
	for path, nodes := range now {
		for i, n := range nodes {
			text := credential.Hidden
			if i < len(old[path]) && old[path][i].Value != n.Value {
				text += " (changed)"
			}
			*n = *yamlfile.NewText(text)
		}
	}
	for _, nodes := range old {
		for _, n := range nodes {
			*n = *yamlfile.NewText(credential.Hidden)
		}
	}
}

// secretsIn returns the scalars to hide, by a path that names a list's items where they have names.
func secretsIn(root *yaml.Node, isSecret bool) map[string][]*yaml.Node {
	found := map[string][]*yaml.Node{}
	var walk func(n *yaml.Node, path string)
	walk = func(n *yaml.Node, path string) {
		isData := isSecret && (path == "/data" || path == "/stringData")
		for key, value := range yamlfile.Entries(n) {
			name := key.Value
			if name == "value" {
				name = yamlfile.GetText(n, "name")
			}
			if value.Kind == yaml.ScalarNode && (isData || credential.IsPassword(name, value.Value)) {
				found[path+"/"+key.Value] = append(found[path+"/"+key.Value], value)
			}
			walk(value, path+"/"+key.Value)
		}
		for i, item := range yamlfile.Items(n) {
			flag, text, _ := strings.Cut(item.Value, "=")
			if i > 0 && credential.FlagOf(n.Content[i-1].Value, item.Value) != "" {
				flag, text = n.Content[i-1].Value, item.Value
			}
			if strings.HasPrefix(flag, "--") && credential.IsPassword(flag, text) {
				found[path+"/"+flag] = append(found[path+"/"+flag], item)
			}
			walk(item, path+"/"+yamlfile.GetText(item, "name"))
		}
	}
	walk(root, "")
	return found
}
