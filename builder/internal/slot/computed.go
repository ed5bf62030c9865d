package slot

import (
	"slices"
	"strconv"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/bundle"
)

// A chart may test what it has computed from a fact, such as its length. This file works back from such a test to the fact. It recognises
// a computed number by its value, so it may take an unrelated one for it, which only costs a trial.

// A solver returns values of a fact for which a computed number is n, or comes close to it.
type solver func(n int64) []string

// A tracker follows the numbers that one rendering computes from one fact.
type tracker struct {
	fact bundle.Fact
	// value is the fact's value in that rendering. Probes are made from ordinary.
	value, ordinary string
	// solvers is keyed by the computed number.
	solvers map[string]solver
}

func newTracker(f bundle.Fact, value, ordinary string) *tracker {
	t := &tracker{fact: f, value: value, ordinary: ordinary, solvers: map[string]solver{}}
	if f.Type == "int" {
		t.solvers[value] = func(n int64) []string { return []string{strconv.FormatInt(n, 10)} }
	}
	return t
}

// follow notes the number that a call computes from the fact, if it does.
func (t *tracker) follow(call helm.Test) {
	if len(call.Args) == 0 {
		return
	}
	text := call.Args[len(call.Args)-1]
	switch count := int64(strings.Count(text, t.value)); {
	case call.Func == "len" && count > 0 && call.Result == int64(len(text)):
		rest := call.Result - count*int64(len(t.value))
		t.solvers[strconv.Itoa(len(text))] = func(n int64) []string { return t.withLength((n - rest) / count) }
	case (call.Func == "splitList" || call.Func == "split") && count > 0:
		separator := call.Args[0]
		rest := int64(strings.Count(text, separator) - strings.Count(t.value, separator))
		t.solvers[strconv.Itoa(strings.Count(text, separator)+1)] = func(n int64) []string { return t.withParts(n-rest, separator) }
	case call.IsComputation && call.Func != "len":
		if i := slices.IndexFunc(call.Args, func(arg string) bool { return t.solvers[arg] != nil }); i >= 0 {
			t.solvers[strconv.FormatInt(call.Result, 10)] = undo(call, i, t.solvers[call.Args[i]])
		}
	}
}

// undo returns the solver for the result of some arithmetic, given that for the argument at an index.
func undo(call helm.Test, index int, solve solver) solver {
	arg, _ := strconv.ParseInt(call.Args[index], 10, 64)                // it has a solver
	divisor, _ := strconv.ParseInt(call.Args[len(call.Args)-1], 10, 64) // any number gives a valid probe
	return func(n int64) []string {
		switch {
		case call.Func == "mul" && call.Result != 0:
			return append(solve(n*arg/call.Result), solve(n*arg/call.Result+1)...)
		case call.Func == "div":
			return solve(n * divisor)
		case call.Func == "mod":
			return append(solve(n), solve(n+divisor)...)
		case call.Func == "sub" && index > 0:
			return solve(arg + call.Result - n)
		}
		return solve(arg - call.Result + n)
	}
}

// probes returns values at the boundary of a test that compares a computed number with another.
func (t *tracker) probes(test helm.Test) (probes []string) {
	offsets := []int64{0}
	if slices.Contains([]string{"lt", "le", "gt", "ge"}, test.Func) {
		offsets = []int64{-1, 0, 1}
	} else if test.Func != "eq" && test.Func != "ne" {
		return nil
	}
	for i, arg := range test.Args {
		for j, other := range test.Args {
			if n, err := strconv.ParseInt(other, 10, 64); err == nil && i != j && t.solvers[arg] != nil {
				for _, offset := range offsets {
					probes = append(probes, t.solvers[arg](n+offset)...)
				}
			}
		}
	}
	return probes
}

// longestProbe is the length of the longest string that a site can give.
const longestProbe = 64 << 10

// withLength returns one value of the fact that has n bytes, or none.
func (t *tracker) withLength(n int64) []string {
	if n < 1 || n > longestProbe {
		return nil
	}
	for _, padding := range []string{t.ordinary[len(t.ordinary)-1:], "x", "x.xx", "xx.x"} {
		padded := t.ordinary + strings.Repeat(padding, int(n))
		for _, value := range []string{padded[:n], padded[len(padded)-int(n):]} {
			if t.fact.Check(value) == nil {
				return []string{value}
			}
		}
	}
	return nil
}

// withParts returns a text that a separator splits into n parts, or none.
func (t *tracker) withParts(n int64, separator string) []string {
	if n < 1 || n > longestProbe {
		return nil
	}
	first, _, _ := strings.Cut(t.ordinary, separator)
	return []string{first + strings.Repeat(separator+"x", int(n-1))}
}

// withPiece returns the values in which a piece that a test compares, such as the first letters, equals the test's other arguments.
func (t *tracker) withPiece(test helm.Test) (probes []string) {
	// A shorter piece is in most values by chance, unless it is at the end of one that no chart holds.
	const shortestPiece = 3
	if t.fact.Type == "int" || !slices.Contains([]string{"eq", "ne", "has"}, test.Func) {
		return nil
	}
	for _, piece := range test.Args {
		start := strings.Index(t.value, piece)
		if strings.HasSuffix(t.value, piece) {
			start = len(t.value) - len(piece)
		}
		isEnd := t.value == t.ordinary && (start == 0 || start+len(piece) == len(t.value))
		if start < 0 || piece == "" || piece == t.value || (len(piece) < shortestPiece && !isEnd) {
			continue
		}
		for _, other := range test.Args {
			if other != piece && other != "" {
				probes = append(probes, t.value[:start]+other+t.value[start+len(piece):])
			}
		}
	}
	return probes
}
