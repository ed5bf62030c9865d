package state

import (
	"slices"
	"strings"
)

const maxSecretsSize = 1 << 20

// EncodeSecrets returns the content of a generation's Secrets blob. It has one value on each line, since a fact cannot hold a line break.
func EncodeSecrets(values []string) []byte {
	return []byte(strings.Join(slices.Sorted(slices.Values(values)), "\n"))
}

// Secrets returns the secret facts' values in all of a release's generations, also those of a change under way.
func (s Store) Secrets(release *Release) (values []string) {
	generations := release.Generations
	if release.Journal != nil {
		generations = slices.Concat(generations, release.Journal.Next.Generations)
	}
	for _, generation := range generations {
		if content, ok := s.Blobs(release.Name).Read(generation.Secrets, maxSecretsSize); ok {
			values = append(values, strings.Split(string(content), "\n")...)
		}
	}
	return values
}
