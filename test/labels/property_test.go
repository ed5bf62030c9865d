package labels

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// choices holds values that are awkward in one form or another. Those between | mean the same.
var choices = map[string][]string{
	"kube_tag":             {"v1.34.3|1.34.3", "v1.31.4-rancher1"},
	"network_driver":       {"calico|Calico", "flannel"},
	"calico_ipv4pool_ipip": {"Off|off", "CrossSubnet"},
	"auto_healing_enabled": {"true|True|YES|on|1|t", "false|False|no|OFF|0|n"},
	"pause_tag":            {"3.10", "3.9"},
	"container_infra_prefix": {
		"registry.example.org:5000/platform-team/a-rather-long-path/|registry.example.org:5000/platform-team/a-rather-long-path",
	},
	"admission_control_list": {"AlwaysPullImages,NodeRestriction", "AlwaysPullImages"},
	"kubelet_options": {
		"--feature-gates=NodeSwap=true,GracefulNodeShutdown=true --max-pods=60",
		"--eviction-hard=memory.available<500Mi,nodefs.available<10% --system-reserved=cpu=1,memory=1Gi",
		"--v 2 --node-labels=tier=web,example.org/rack_name=r1",
	},
	"https_proxy":      {"http://proxy.example.org:3128|proxy.example.org:3128"},
	"no_proxy":         {"localhost,.example.org,192.0.2.0/24"},
	"boot_volume_size": {"40"},
}

type pair struct{ name, value string }

// drawSet returns the same labels for a seed, and spells and orders them by another.
func drawSet(seed, spelling uint64) []pair {
	what, how := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, spelling+1))
	var set []pair
	for _, name := range slices.Sorted(maps.Keys(choices)) {
		spellings := strings.Split(choices[name][what.IntN(len(choices[name]))], "|")
		if what.IntN(4) > 0 || name == "kube_tag" {
			names := []string{name, name, strings.ToUpper(name), strings.ReplaceAll(name, "_", "-")}
			set = append(set, pair{names[how.IntN(len(names))], spellings[how.IntN(len(spellings))]})
		}
	}
	how.Shuffle(len(set), func(i, j int) { set[i], set[j] = set[j], set[i] })
	return set
}

// inEveryForm writes a set in each form. width is that of the table's column.
func inEveryForm(set []pair, width int) values {
	join := func(format, separator string) string {
		var parts []string
		for _, p := range set {
			parts = append(parts, fmt.Sprintf(format, p.name, p.value))
		}
		return strings.Join(parts, separator)
	}
	dict := "{" + join("'%s': '%s'", ", ") + "}"
	border := "+--------+" + strings.Repeat("-", width+2) + "+\n"
	table, name := border, "labels"
	for _, line := range wrap(dict, width) {
		table, name = table+fmt.Sprintf("| %-6s | %-*s |\n", name, width, line), ""
	}
	return values{
		"release file":  "apiVersion: waybill.dev/v1\nkind: Release\nlabels:\n" + join("  %s: %s", "\n"),
		"lines":         join("%s=%s", "\n"),
		"commas":        join("%s=%s", ","),
		"semicolons":    join("%s=%s", "; "),
		"one flag":      "openstack coe cluster template create web --labels '" + join("%s=%s", ",") + "'",
		"many flags":    "openstack coe cluster template create web \\\n" + join("  --labels %s=%q", " \\\n"),
		"JSON":          `{"name": "web", "labels": {` + join("%q: %q", ", ") + "}}",
		"YAML":          "uuid: 1\nlabels:\n" + join("  %s: '%s'", "\n"),
		"dict":          dict,
		"table":         table + border,
		"Ansible":       "- openstack.cloud.coe_cluster_template:\n    labels:\n" + join("      %s: %s", "\n"),
		"Ansible, text": "web:\n  labels: " + strconv.Quote(join("%s=%s", ",")),
		"Terraform":     resource + "labels = {\n" + join("%q = %q", "\n") + "\n}\n}",
		"heat-params":   "PASSWORD=\"x\"\n" + join("%s=%q", "\n"),
	}
}

var hyphenBreakPattern = regexp.MustCompile(`(\pL\pL-)(\pL\pL)`)

// wrap breaks text as Python's textwrap does, and with it the client's tables.
func wrap(text string, width int) []string {
	lines := []string{""}
	for piece := range strings.SplitSeq(hyphenBreakPattern.ReplaceAllString(strings.ReplaceAll(text, " ", "\n \n"), "$1\n$2"), "\n") {
		for piece != "" {
			last := &lines[len(lines)-1]
			room := width - len(*last)
			switch {
			case piece == " " && (*last == "" || room == 0):
				piece, lines = "", append(lines, "")
			case len(piece) <= room:
				*last, piece = *last+piece, ""
			case len(piece) > width:
				*last, piece = *last+piece[:room], piece[room:]
				fallthrough
			default:
				lines = append(lines, "")
			}
		}
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

func TestOneSetInEveryFormBuildsToOneDigest(t *testing.T) {
	t.Parallel()
	const sets, setsBuilt = 30, 3
	for seed := range uint64(sets) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			reference := inEveryForm(drawSet(seed, 0), 1000)["release file"]
			want, _ := given(stdin(reference))
			digests := map[string][]string{}
			for i, form := range slices.Sorted(maps.Keys(inEveryForm(nil, 10))) {
				text := inEveryForm(drawSet(seed, uint64(i)), 24+3*int(seed))[form]
				got, problems := given(stdin(text))
				if diff := cmp.Diff(want, got); diff != "" || problems.Failed() {
					t.Fatalf("%s:\n%s\n%s\n%v", form, text, diff, problems)
				}
				// Reading is quick and building is not, and equal labels are all that a build gets.
				if seed < setsBuilt {
					digest := must(build(t, stdin(text)))(t).Digest.String()
					digests[digest] = append(digests[digest], form)
				}
			}
			if seed < setsBuilt && len(digests) != 1 {
				t.Errorf("the digests are %v", digests)
			}
		})
	}
}
