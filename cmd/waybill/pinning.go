package main

import (
	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/builder"
)

// pinningFlags say where a build gets its digests.
type pinningFlags struct{ locked, unpinned bool }

func (f *pinningFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.locked, "locked", false, "use only the lock, and fail if it does not match the release file")
	cmd.Flags().BoolVar(&f.unpinned, "unpinned", false,
		"build a draft whose images have only tags; it cannot be signed, mirrored or applied")
	cmd.MarkFlagsMutuallyExclusive("locked", "unpinned")
}

func (f *pinningFlags) value() builder.Pinning {
	switch {
	case f.locked:
		return builder.Locked
	case f.unpinned:
		return builder.Unpinned
	}
	return builder.Resolve
}
