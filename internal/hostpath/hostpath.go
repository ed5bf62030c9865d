// Package hostpath says which paths a host can hold. The builder and the agent check them alike.
package hostpath

import (
	"fmt"
	"path"
	"strings"
)

// Scratch is the name under which the agent writes a file in its folder until it is complete.
// systemd, the kubelet and CNI all ignore it. One name serves a folder, as there is one run at a time.
const Scratch = ".waybill-partial"

// The limits of Linux, in bytes.
const (
	maxName = 255
	maxPath = 4095
)

// Check says why the agent could not write a file at an absolute path.
func Check(name string) error {
	for element := range strings.SplitSeq(name, "/") {
		if len(element) > maxName {
			return fmt.Errorf("one of its names has %d bytes, and Linux allows %d", len(element), maxName)
		}
		if element == Scratch {
			return fmt.Errorf("waybill-node uses the name %s for files that it is writing", Scratch)
		}
	}
	if limit := maxPath - max(0, len(Scratch)-len(path.Base(name))); len(name) > limit {
		return fmt.Errorf("it has %d bytes, and a host can hold %d", len(name), limit)
	}
	return nil
}

// Abbreviate shortens a path for a message.
func Abbreviate(name string) string {
	const kept = 40
	if runes := []rune(name); len(runes) > 2*kept {
		return string(runes[:kept]) + "…" + string(runes[len(runes)-kept:])
	}
	return name
}
