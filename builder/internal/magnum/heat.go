package magnum

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

var (
	heatLinePattern = regexp.MustCompile(`^\s*(?:export\s+)?([A-Za-z_][\w-]*)\s*=\s*(.*)$`)
	// heatOnlyPattern matches the names that only heat-params has: credentials, and what differs by cluster or node.
	heatOnlyPattern = regexp.MustCompile(`^(?:arch|password|username|instance_name|trust_id|trustee_\w+|auth_url|magnum_url|region_name|ca_key|verify_ca|` +
		`kube_(?:master|node|node_public)_ip|kube_api_(?:public|private)_address|kube_service_account_\w+|etcd_server_ip|etcd_discovery_url|` +
		`docker_volume|etcd_volume|cluster_uuid|nodegroup_(?:name|role))$`)
)

// heatRename returns the label of a variable that is not simply its name in upper case, and else "".
func heatRename(name string) string {
	return map[string]string{
		"portal_network_cidr":   "service_cluster_ip_range",
		"insecure_registry_url": "insecure_registry",
		"kube_api_port":         "apiserver_port",
		"pods_network_cidr":     "pod_network_cidr",
		"cluster_subnet_cidr":   "fixed_subnet_cidr",
		"kube_version":          label.KubeTag,
	}[name]
}

// isHeatParams goes by names that Heat writes and no label has. A stray password= among labels is not enough.
func isHeatParams(text string) bool {
	clues := 0
	for line := range strings.Lines(text) {
		m := heatLinePattern.FindStringSubmatch(strings.TrimRight(line, "\n"))
		if m == nil || (!heatOnlyPattern.MatchString(label.Key(m[1])) && heatRename(label.Key(m[1])) == "") {
			continue
		}
		if clues++; clues > 2 || m[1] == strings.ToUpper(m[1]) {
			return true
		}
	}
	return false
}

// readHeatParams reads /etc/sysconfig/heat-params. Heat escapes nothing, so each line is parsed
// by itself: a quote in a password must not swallow the labels after it.
func readHeatParams(file, text string) (Templates, problem.List) {
	t := &Template{Origin: problem.At(file, 1)}
	hasTag := strings.Contains(label.Key(text), label.KubeTag)
	for i, line := range strings.Split(text, "\n") {
		m := heatLinePattern.FindStringSubmatch(line)
		if m == nil || (label.Key(m[1]) == "kube_version" && hasTag) {
			continue
		}
		s := label.Setting{Name: m[1], Origin: problem.At(file, i+1)}
		if renamed := heatRename(s.Key()); renamed != "" {
			s.Name = renamed
		}
		if !heatOnlyPattern.MatchString(s.Key()) {
			if s.Value, s.Fault = shellValue(m[2]); s.Value == "" && s.Fault == nil {
				continue
			}
		}
		t.add(entry{Setting: withExpansions(s), role: variable, literal: true})
	}
	return Templates{t}, nil
}

// shellValue returns what a shell would assign for NAME=text.
func shellValue(text string) (string, *label.ValueError) {
	text = "x=" + hidePlaceholders(straightQuotes(text))
	if script, problems := parseShell("", text, 1); problems == nil && len(script.Stmts) == 1 && script.Stmts[0].Redirs == nil {
		if call, ok := script.Stmts[0].Cmd.(*syntax.CallExpr); ok && len(call.Assigns) == 1 && call.Args == nil && call.Assigns[0].Array == nil {
			if call.Assigns[0].Value == nil {
				return "", nil
			}
			return wordText(text, call.Assigns[0].Value), nil
		}
	}
	return "", &label.ValueError{
		Message: "its value is not one word to a shell, as a quote in it is not escaped or not closed",
		Fix:     "put single quotes around the value, or supply it with --set NAME=VALUE",
	}
}

// allowsVariable is the allow-list: a label's name, unless it holds a secret or belongs to one cluster or node.
func (v vocabulary) allowsVariable(name string) bool {
	name = label.Key(name)
	spec := v.spec(name)
	isClusterField := fieldName(name) != "" && v.declared[name] == nil
	return spec != nil && spec.Type != label.Secret && !isClusterField && !heatOnlyPattern.MatchString(name)
}

// explainSkipped counts what the allow-list kept out. It names only near misses, since a line of a key can look like a variable.
func (v vocabulary) explainSkipped(skipped []label.Setting) problem.List {
	if skipped == nil {
		return nil
	}
	problems := problem.List{problem.Notef(skipped[0].Origin, "left out %d of its variables, as they are credentials, belong to one cluster or node, or are no labels", len(skipped))}
	names := slices.Sorted(maps.Keys(v.declared))
	for _, s := range skipped[:min(len(skipped), label.MaxLabels)] {
		if nearest := problem.Nearest(s.Key(), names); nearest != "" && nearest != s.Key() && !heatOnlyPattern.MatchString(s.Key()) {
			problems.Add(problem.Notef(s.Origin, "%s is left out, as it is no label; the nearest is %s", s.Name, nearest))
		}
	}
	return problems
}
