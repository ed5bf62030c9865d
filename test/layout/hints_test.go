package layout_test

import (
	"go/ast"
	"os"
	"slices"
	"strings"
	"testing"
)

const hintsFile = "cmd/internal/cli/hints.txt"

// readSpellings returns the table that turns the Use of a problem.Hint into a flag or a command.
func readSpellings(t *testing.T) map[string]string {
	t.Helper()
	text, err := os.ReadFile(root + hintsFile)
	if err != nil {
		t.Fatal(err)
	}
	spellings := map[string]string{}
	for line := range strings.Lines(string(text)) {
		use, spelling, _ := strings.Cut(line, " ")
		if _, repeated := spellings[use]; repeated {
			t.Errorf("%s has two lines for %q", hintsFile, use)
		}
		spellings[use] = strings.TrimSpace(spelling)
	}
	if len(spellings) == 0 {
		t.Fatalf("%s has no table", hintsFile)
	}
	return spellings
}

func TestEveryHintHasASpelling(t *testing.T) {
	spellings, used := readSpellings(t), map[string]bool{}
	for _, f := range sourceFiles(t) {
		if !f.isLibrary() {
			continue
		}
		for node := range ast.Preorder(f.File) {
			pair, ok := node.(*ast.KeyValueExpr)
			if !ok {
				continue
			}
			if key, ok := pair.Key.(*ast.Ident); !ok || key.Name != "Use" {
				continue
			}
			use, isLiteral := stringValue(pair.Value)
			used[use] = true
			if !isLiteral {
				t.Errorf("%s: write the hint's Use as a string literal, so that this test can check it", f.at(pair))
			} else if spellings[use] == "" {
				t.Errorf("%s: %s has no spelling for %q", f.at(pair), hintsFile, use)
			}
		}
	}
	for use := range spellings {
		if !used[use] {
			t.Errorf("no hint uses %q; remove it from %s", use, hintsFile)
		}
	}
}

func TestEverySpellingIsARealFlagOrCommand(t *testing.T) {
	commands := readCommandLine(t)
	for use, spelling := range readSpellings(t) {
		isReal := commands.hasFlag
		if !strings.HasPrefix(spelling, "--") {
			var command string
			for name := range commands {
				if strings.HasPrefix(spelling+" ", name+" ") {
					command = name
				}
			}
			if command == "" {
				t.Errorf("%s: %q is not a command", use, spelling)
			}
			isReal = func(flag string) bool { return slices.Contains(commands[command], flag) }
		}
		for _, flag := range flagPattern.FindAllString(spelling, -1) {
			if !isReal(flag) {
				t.Errorf("%s: the flag %s of %q does not exist", use, flag, spelling)
			}
		}
	}
}
