package diff

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/credential"
)

// compareFixed reports changes to settings that cannot change on a running cluster. Either release may declare such a setting.
func (r *Report) compareFixed(from, to *bundle.Bundle) error {
	seen := map[bundle.Fixed]bool{}
	for _, fixed := range slices.Concat(to.Fixed, from.Fixed) {
		subject := bundle.Fixed{Name: fixed.Name, File: fixed.File}
		if seen[subject] {
			continue
		}
		seen[subject] = true
		if fixed.File != "" {
			if err := r.compareFixedText(from, to, fixed); err != nil {
				return err
			}
			continue
		}
		// A release does not record a label that it does not use.
		if before, after := from.Labels[fixed.Name], to.Labels[fixed.Name]; before != "" && after != "" && before != after {
			r.Irreversible = append(r.Irreversible, fmt.Sprintf("%s goes from %s to %s, but %s", fixed.Name, before, after, fixed.Reason))
		}
	}
	return nil
}

func (r *Report) compareFixedText(from, to *bundle.Bundle, fixed bundle.Fixed) error {
	pattern, err := regexp.Compile(fixed.Pattern)
	if err != nil {
		return fmt.Errorf("the pattern of the fixed setting %s: %w", fixed.Name, err)
	}
	for _, group := range to.NodeGroups {
		has := func(b *bundle.Bundle, path string) bool {
			return path != "" && b.File(bundle.HostFileName(group.Name, path)) != nil
		}
		if !has(from, fixed.File) || !has(to, fixed.File) || (has(from, fixed.Unless) && has(to, fixed.Unless)) {
			continue
		}
		file := bundle.HostFileName(group.Name, fixed.File)
		if before, after := valueIn(from.File(file), pattern), valueIn(to.File(file), pattern); before != after {
			r.Irreversible = append(r.Irreversible, fmt.Sprintf("%s goes from %s to %s on %s, but %s",
				fixed.Name, credential.Hide(before), credential.Hide(after), group.Name, fixed.Reason))
		}
	}
	return nil
}

// valueIn returns, on one line, what the pattern's last group matches throughout a text.
func valueIn(text []byte, pattern *regexp.Regexp) string {
	var words []string
	for _, match := range pattern.FindAllStringSubmatch(string(text), -1) {
		words = append(words, strings.Fields(match[len(match)-1])...)
	}
	return cmp.Or(strings.Join(words, " "), "nothing")
}
