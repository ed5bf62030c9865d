package bundle

import (
	"slices"

	"github.com/waybill-dev/waybill/internal/versioned"
)

// formats knows the newest version of the format that this package reads and writes.
func formats() versioned.Format {
	return versioned.Format{Field: "format", Newest: 2, Program: "Waybill"}
}

// RequiredFormat returns the oldest format whose readers handle the release correctly. A bundle that uses no new feature therefore stays
// readable by the agents that are already on nodes.
func RequiredFormat(m *Metadata, files map[string][]byte) int {
	// An older reader would leave out generated Secrets, and hooks that share a name.
	if len(m.Generated) > 0 || slices.ContainsFunc(m.Components, func(c Component) bool { return files[HooksFileName(c.Name)] != nil }) {
		return 2
	}
	// An older reader would leave these names upstream, or mirror the image under another tag.
	if len(m.ImageFields) > 0 || slices.ContainsFunc(m.Images, func(image Image) bool { return image.ByTag }) {
		return 2
	}
	return 1
}
