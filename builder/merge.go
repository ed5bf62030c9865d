package builder

import "github.com/waybill-dev/waybill/builder/internal/lock"

// MergeLocks reads each lock in Files again, and adds what other runs have written to it since this one read it.
// Call it just before writing Files, while other writers are kept out. It fails if two runs disagree about a pin.
func (r *Result) MergeLocks() error {
	for _, ours := range r.locks {
		now, problems := lock.Read(ours.FS, ours.Path)
		if err := problems.Err(); err != nil {
			return err
		}
		if err := ours.Merge(now); err != nil {
			return err
		}
		text, err := ours.Marshal()
		if err != nil {
			return err
		}
		r.Files[ours.Path] = text
	}
	return nil
}
