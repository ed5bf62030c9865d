package node

import (
	"maps"
	"slices"
	"time"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/pki"
	"github.com/waybill-dev/waybill/node/internal/state"
)

// A reload says which of a release's services run with other certificates than those on the disk.
type reload struct {
	services []bundle.Service
	// until is when the first of the certificates that those services have loaded expires.
	until time.Time
	// loaded is what to record once they have restarted. stale is what to record before that, for the certificates that have changed.
	loaded, stale map[string]state.LoadedCertificate
}

// besides returns the services that are not among the others.
func (r reload) besides(others []bundle.Service) []bundle.Service {
	return slices.DeleteFunc(slices.Clone(r.services), func(s bundle.Service) bool { return slices.Contains(serviceNames(others), s.Name) })
}

// record returns what to record while the named services have yet to restart.
func (r reload) record(left []string) map[string]state.LoadedCertificate {
	record := maps.Clone(r.loaded)
	for name, c := range r.stale {
		c.Pending = slices.DeleteFunc(slices.Clone(c.Pending), func(service string) bool { return !slices.Contains(left, service) })
		if len(c.Pending) > 0 {
			record[name] = c
		}
	}
	return record
}

// planReload compares the certificates of target, which is or will be the release's current generation, with those that were loaded.
func (n *Node) planReload(release *state.Release, target state.Generation) (reload, error) {
	r := reload{loaded: map[string]state.LoadedCertificate{}, stale: map[string]state.LoadedCertificate{}}
	if len(target.Certificates) == 0 {
		return r, nil
	}
	recorded, err := n.store.LoadCertificates()
	if err != nil {
		return r, err
	}
	var names []string
	for _, declared := range target.Certificates {
		f, err := pki.Read(n.store.Disk, declared)
		old, known := recorded[release.Name][declared.Path]
		if err != nil && known {
			r.loaded[declared.Path] = old // A service could not start with this file.
		}
		if err != nil || len(f.Restarts) == 0 || (f.Rotates && !pki.Overdue(f.X509, n.now())) {
			continue
		}
		r.loaded[f.Path] = state.LoadedCertificate{Digest: f.Digest, NotAfter: f.X509.NotAfter}
		stale := staleVersion(f, old, release.Current())
		if len(stale.Pending) == 0 {
			continue
		}
		r.stale[f.Path], names = stale, append(names, stale.Pending...)
		if r.until.IsZero() || stale.NotAfter.Before(r.until) {
			r.until = stale.NotAfter
		}
	}
	r.services = slices.DeleteFunc(slices.Clone(target.Services), func(s bundle.Service) bool { return !slices.Contains(names, s.Name) })
	return r, nil
}

// staleVersion says which services have yet to load f, and when the version that they have ends. old is empty if there is no record.
func staleVersion(f *pki.File, old state.LoadedCertificate, current state.Generation) state.LoadedCertificate {
	wasDeclared := current.ListsMaintenance &&
		slices.ContainsFunc(current.Certificates, func(c bundle.Certificate) bool { return c.Path == f.Path })
	switch {
	case old.Digest == f.Digest:
		return old
	case old.Digest != "" && !f.Rotates:
		return state.LoadedCertificate{Digest: f.Digest, NotAfter: old.NotAfter, Pending: f.Restarts}
	case wasDeclared, f.Rotates:
		return state.LoadedCertificate{Digest: f.Digest, NotAfter: f.X509.NotAfter, Pending: f.Restarts}
	}
	return state.LoadedCertificate{}
}
