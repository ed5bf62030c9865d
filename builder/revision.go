package builder

import (
	"strings"

	"github.com/waybill-dev/waybill/problem"
)

// ruleChanges says what each revision of the builder's rules after the first has changed. Add an
// entry whenever the same input and pins could give another digest, so that --locked does not hide it.
func ruleChanges() []string {
	return []string{
		"images are also found in text, custom resources and split fields; charts, values and kustomizations are read as Helm and kustomize read them; " +
			"generated Secrets are made at the site",
	}
}

// lockRevision compares the builder's rules with those under which the lock was written.
func (j *job) lockRevision() {
	changes := ruleChanges()
	current, locked := len(changes)+1, j.lock.Revision()
	switch {
	case j.pinning == Unpinned || j.pinning == asFarAsLocked:
		return
	case locked > current:
		j.problems.Add(problem.Errorf(j.lock.Path, "it was written under revision %d of the builder's rules, and this Waybill has revision %d", locked, current).
			WithFix("upgrade Waybill"))
		return
	case j.lock.Exists && locked < current && j.pack:
		p := problem.Warnf(j.lock.Path, "it was written under revision %d of the builder's rules, so the release's digest may change: %s",
			locked, strings.Join(changes[locked-1:], "; ")).WithFix("review the change to the release")
		if j.pinning == Locked {
			p.Severity = problem.Error
			p = p.WithFix("use the Waybill that made the lock, or run `waybill lock %s`, which keeps every pin, and review the change", j.in.File)
		}
		j.problems.Add(p)
	}
	j.lock.SetRevision(current)
}
