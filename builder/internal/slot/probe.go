package slot

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/bundle"
)

// A probe is a value that could make one of a chart's tests come out differently, such as the constant that it compares a fact with.

// maxProbes limits the constants that are probed for one fact.
const maxProbes = 64

// A prober collects the probes that trials suggest.
type prober struct {
	facts []bundle.Fact
	// trials starts with those that have been rendered, and gets more for the probes.
	trials []Trial
	// seen holds the constants that each fact has been tested against, each with its function.
	seen map[string][]string
	// compared marks the probes that the chart compares a whole fact with. Any other is only one of many values with the same effect.
	compared map[string]bool
	// signs becomes Found.Except.
	signs map[string][]string
}

func newProber(facts []bundle.Fact, trials []Trial) *prober {
	return &prober{
		facts: facts, trials: slices.Clone(trials),
		seen: map[string][]string{}, compared: map[string]bool{}, signs: map[string][]string{},
	}
}

// add adds trials for the tests that the chart made in a trial. They start from that trial, since its other facts may have led there.
func (p *prober) add(trial Trial, tests []helm.Test) {
	first := len(p.trials)
	for _, f := range p.facts {
		row := first
		for _, value := range p.probes(f, trial[f.Name], tests) {
			switch {
			case f.Check(value) != nil, slices.ContainsFunc(p.trials, func(t Trial) bool { return t[f.Name] == value }):
			case f.Type == "string" && isSign(value):
				p.signs[f.Name] = append(p.signs[f.Name], value)
			default:
				if row == len(p.trials) {
					p.trials = append(p.trials, maps.Clone(trial))
				}
				p.trials[row][f.Name] = value
				row++
			}
		}
	}
}

// probes returns the probes for the new tests of a fact, which had that value.
func (p *prober) probes(f bundle.Fact, value string, tests []helm.Test) (probes []string) {
	ordinary := p.trials[1][f.Name]
	// A value of one character, such as 0, is in too many tests that have nothing to do with the fact.
	if f.Type == "bool" || f.Type == "enum" || value == "" || (len(value) == 1 && value != ordinary) {
		return nil
	}
	computed := newTracker(f, value, cmp.Or(ordinary, value))
	for _, test := range tests {
		computed.follow(test)
		if test.IsComputation {
			continue
		}
		for _, constant := range comparedWith(test, value) {
			if p.isNew(f, test, constant) {
				p.compared[constant] = !test.IsSearch
				probes = append(probes, comparisonProbes(test, constant)...)
			}
		}
		if isSearched(test, value) && p.isNew(f, test, test.Args[0]) {
			probes = append(probes, searchProbes(f, test.Func, test.Args[0], ordinary)...)
		}
		for _, probe := range slices.Concat(computed.probes(test), computed.withPiece(test)) {
			if f.Check(probe) == nil && p.isNew(f, test, probe) {
				probes = append(probes, probe)
			}
		}
	}
	return probes
}

// isNew records that a test has a constant for a fact, and reports whether that is still to be probed.
func (p *prober) isNew(f bundle.Fact, test helm.Test, constant string) bool {
	key := test.Func + " " + constant
	if len(p.seen[f.Name]) == maxProbes || slices.Contains(p.seen[f.Name], key) {
		return false
	}
	p.seen[f.Name] = append(p.seen[f.Name], key)
	return true
}

// comparedWith returns the values that would make an argument equal to another. The argument may have text around the fact's value, as
// shop.((fact:domain)) has, or have it in capitals.
func comparedWith(test helm.Test, value string) (constants []string) {
	subjects, capitals := test.Args, strings.ToUpper(value)
	if test.IsSearch {
		// A value that is searched for is found in a text that equals it.
		subjects = subjects[:min(1, len(subjects))]
	}
	for _, subject := range subjects {
		if before, after, found := strings.Cut(subject, value); found {
			constants = append(constants, between(before, after, test.Args)...)
		} else if before, after, found := strings.Cut(subject, capitals); found {
			for _, constant := range between(before, after, test.Args) {
				constants = append(constants, strings.ToLower(constant))
			}
		}
	}
	return slices.DeleteFunc(constants, func(constant string) bool { return strings.Contains(strings.ToUpper(constant), capitals) })
}

// between returns the middle of each text that has the prefix and the suffix.
func between(prefix, suffix string, texts []string) (middles []string) {
	for _, text := range texts {
		rest, hasPrefix := strings.CutPrefix(text, prefix)
		if middle, hasSuffix := strings.CutSuffix(rest, suffix); hasPrefix && hasSuffix {
			middles = append(middles, middle)
		}
	}
	return middles
}

func comparisonProbes(test helm.Test, constant string) []string {
	number, err := strconv.ParseInt(constant, 10, 64)
	switch function := test.Func; {
	case test.IsSearch:
		// The constant may be a list, such as "prod,staging", that is searched for the value.
		return append(strings.FieldsFunc(constant, func(r rune) bool { return isSign(string(r)) }), constant)
	case err == nil && (function == "gt" || function == "le"):
		return []string{strconv.FormatInt(number+1, 10), constant}
	case err == nil && (function == "lt" || function == "ge"):
		return []string{strconv.FormatInt(number-1, 10), constant}
	}
	return []string{constant}
}

// isSearched reports whether a test looks for its first argument in a text that holds a value.
func isSearched(test helm.Test, value string) bool {
	holdsValue := func(arg string) bool { return strings.Contains(arg, value) }
	return test.IsSearch && len(test.Args) > 1 && !holdsValue(test.Args[0]) && slices.ContainsFunc(test.Args[1:], holdsValue)
}

var versionPattern = regexp.MustCompile(`\d+(\.\d+){0,2}`)

// searchProbes returns values in which a function finds what it looks for, given an ordinary value of the fact.
func searchProbes(f bundle.Fact, function, sought, ordinary string) (probes []string) {
	pattern := regexp.QuoteMeta(sought)
	switch {
	case function == "semverCompare":
		prefix := ordinary[:max(0, strings.IndexFunc(ordinary, unicode.IsDigit))]
		for _, version := range append(versionPattern.FindAllString(sought, -1), "0.0.1", "9999") {
			probes = append(probes, prefix+version+strings.Repeat(".0", 2-strings.Count(version, ".")))
		}
		return probes
	case strings.Contains(strings.ToLower(function), "regex"):
		pattern = sought
	case strings.HasSuffix(function, "Prefix"):
		pattern = "^" + pattern
	case strings.HasSuffix(function, "Suffix"), function == "trimAll":
		pattern += "$"
	}
	return valueMatching(f, pattern, ordinary)
}

// isSign reports whether a value has no letter or digit. Charts use such values as signs, as in `storageClass: "-"`.
func isSign(value string) bool {
	return value != "" && !strings.ContainsFunc(value, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}
