package layout_test

import (
	"go/ast"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A commandLine holds the flags of each command of both programs, by the command's full name, such as "waybill rollout start".
type commandLine map[string][]string

// readCommandLine reads the generated reference pages, which other tests keep equal to the programs' help.
func readCommandLine(t *testing.T) commandLine {
	t.Helper()
	definition := regexp.MustCompile(`^  (?:-\w,|   ) (--[a-z0-9-]+)`)
	commands := commandLine{}
	for _, page := range []string{"docs/commands.md", "docs/node-commands.md"} {
		text, err := os.ReadFile(root + page)
		if err != nil {
			t.Fatal(err)
		}
		var command string
		for line := range strings.Lines(string(text)) {
			if title, ok := strings.CutPrefix(line, "## "); ok {
				command = strings.TrimSpace(title)
				commands[command] = nil
			} else if match := definition.FindStringSubmatch(line); match != nil {
				commands[command] = append(commands[command], match[1])
			}
		}
	}
	if !slices.Contains(commands["waybill build"], "--locked") || !slices.Contains(commands["waybill-node apply"], "--adopt") {
		t.Fatalf("the reference pages were not understood: %q", commands)
	}
	return commands
}

func (c commandLine) hasFlag(flag string) bool {
	for _, flags := range c {
		if slices.Contains(flags, flag) {
			return true
		}
	}
	return false
}

// hasCommand reports whether name is a command, or a group of commands such as "waybill rollout".
func (c commandLine) hasCommand(name string) bool {
	for command := range c {
		if strings.HasPrefix(command+" ", name+" ") {
			return true
		}
	}
	return false
}

var (
	flagPattern    = regexp.MustCompile(`--[a-z][a-z0-9-]*`)
	commandPattern = regexp.MustCompile(`\bwaybill(-node)? [a-z]+`)
	quotedCommand  = regexp.MustCompile("`[a-z][\\w-]* [^`]*`")
	commentLine    = regexp.MustCompile(`(?m)^\s*# .*`)
)

// namedIn returns our flags and commands that a text names. It skips another program's command line in backquotes,
// and lines that start with #, which are comments in a generated file.
func (c commandLine) namedIn(text string) []string {
	text = commentLine.ReplaceAllString(text, "")
	text = quotedCommand.ReplaceAllStringFunc(text, func(quoted string) string {
		if strings.HasPrefix(quoted, "`waybill") {
			return quoted
		}
		return ""
	})
	return slices.Concat(
		slices.DeleteFunc(flagPattern.FindAllString(text, -1), func(flag string) bool { return !c.hasFlag(flag) }),
		slices.DeleteFunc(commandPattern.FindAllString(text, -1), func(name string) bool { return !c.hasCommand(name) }))
}

func TestWhatCountsAsNamingAFlag(t *testing.T) {
	commands := readCommandLine(t)
	for text, want := range map[string][]string{
		"pass --adopt, or --force=true":           {"--adopt", "--force"},
		"run `waybill lock --update`":             {"--update", "waybill lock"},
		"waybill-node check finishes it":          {"waybill-node check"},
		"as in --max-pods=60":                     nil,
		"`cosign public-key --key k` prints it":   nil,
		"a: b\n# Written by `waybill lock`.\n":    nil,
		"another waybill-node holds the host now": nil,
	} {
		if got := commands.namedIn(text); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

// A message must not name a flag or a command, since a Go program has neither. It carries a problem.Hint instead.
func TestNoLibraryNamesAFlagOrACommand(t *testing.T) {
	// Each exception is another program's flag that is spelled like one of ours, or output that is itself read on a command line.
	type exception struct{ dir, name string }
	exceptions := map[exception]string{
		{"builder/internal/chartpack", "waybill mirror"}:  "a comment in the generated chart's values.yaml",
		{"builder/internal/chartpack", "waybill secrets"}: "a message that the generated chart gives Helm's user",
		{"builder/internal/importer", "--labels"}:         "a flag of the openstack command",
		{"builder/internal/label", "--kubeconfig"}:        "a flag of the Kubernetes programs",
		{"node/internal/etcddata", "--name"}:              "a flag of etcdutl",
		{"node/internal/etcddata", "--bump-revision"}:     "a flag of etcdutl",
		{"node/internal/system", "--files-only"}:          "the command line of the generated recovery unit",
		{"node/internal/system", "--timeout"}:             "the command line of the generated recovery unit",
		{"node/internal/system", "--all"}:                 "a flag of journalctl",
		{"node/internal/system", "--platform"}:            "a flag of ctr",
		{"node/internal/system", "--version"}:             "a flag of containerd",
		{"node/internal/system", "--namespace"}:           "a flag of ctr",
		{"node/internal/system", "--output"}:              "a flag of journalctl",
		{"node/internal/system", "--unit"}:                "a flag of journalctl",
	}
	commands, used := readCommandLine(t), map[exception]bool{}
	for _, f := range sourceFiles(t) {
		if !f.isLibrary() {
			continue
		}
		for node := range ast.Preorder(f.File) {
			text, _ := stringValue(node)
			for _, name := range commands.namedIn(text) {
				used[exception{f.dir(), name}] = true
				if exceptions[exception{f.dir(), name}] == "" {
					t.Errorf("%s names %s; give a problem.Hint instead", f.at(node), name)
				}
			}
		}
	}
	for e := range exceptions {
		if !used[e] {
			t.Errorf("%s no longer names %s; remove the exception", e.dir, e.name)
		}
	}
}
