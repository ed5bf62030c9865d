package registry

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/layout"
	"github.com/waybill-dev/waybill/registry/internal/oci"
	"github.com/waybill-dev/waybill/registry/internal/server"
)

// A Server is a read-only registry straight over folders and archives.
type Server struct {
	handler  http.Handler
	layouts  []*layout.Layout
	releases []string
}

// NewServer serves all that the places hold, under a prefix that may be empty.
// A delta needs its base among the places.
func NewServer(ctx context.Context, places []string, prefix string) (_ *Server, err error) {
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		if !oci.IsRepository(prefix) {
			return nil, problem.BadInputf("the prefix %q is not a path such as team/k8s, in lower case and with no host", prefix)
		}
		prefix += "/"
	}
	s := &Server{}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	versions := map[string]listed{}
	for _, place := range places {
		p := parseLocal(place)
		if strings.HasPrefix(place, scheme) || p.name != "" || p.digest != "" {
			return nil, problem.BadInputf("only whole folders and archives can be served; mirror the release into one first")
		}
		l, err := p.open(nil)
		if err != nil {
			return nil, err
		}
		s.layouts = append(s.layouts, l)
		for _, r := range listReleases(ctx, l) {
			name := prefix + r.name + bundleSuffix + ":" + r.version
			if other, ok := versions[name]; !ok {
				versions[name], s.releases = r, append(s.releases, name+"@"+r.digest.String())
			} else if other.digest != r.digest {
				return nil, problem.BadInputf("%s has %s:%s as %s, and an earlier place as %s; serve one of them",
					place, r.name, r.version, r.digest, other.digest)
			}
		}
	}
	if err := s.checkPulledTags(ctx); err != nil {
		return nil, err
	}
	s.handler, err = server.New(ctx, s.layouts, prefix)
	return s, err
}

// checkPulledTags refuses to serve a release whose pods would pull another image than it pins. A tag is that of the first place to have it.
func (s *Server) checkPulledTags(ctx context.Context) error {
	for _, l := range s.layouts {
		for _, listed := range listReleases(ctx, l) {
			r, err := new(Client).read(ctx, l, listed.name+bundleSuffix, listed.digest.String(), nil)
			if err != nil {
				continue // nobody can use it
			}
			for _, image := range r.Images {
				place, digest := s.findTag(image.Path, image.Tag())
				if image.ByTag && place != nil && digest != image.Digest {
					return problem.BadInputf("%s:%s of %s pulls %s by its tag as %s, and %s has that tag on %s; serve them apart",
						r.Name, r.Version, l, image.Source, image.Digest, place, digest)
				}
			}
		}
	}
	return nil
}

func (s *Server) findTag(repository, tag string) (place *layout.Layout, digest string) {
	for _, l := range s.layouts {
		if entry, ok := l.Tags(repository)[tag]; ok {
			return l, entry.Digest.String()
		}
	}
	return nil, ""
}

// Releases returns each release as REPOSITORY:VERSION@DIGEST.
func (s *Server) Releases() []string { return s.releases }

// HasRepository reports whether any place holds a repository, which is named without the prefix.
func (s *Server) HasRepository(name string) bool {
	return slices.ContainsFunc(s.layouts, func(l *layout.Layout) bool { return len(l.Tags(name)) > 0 })
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }

// Close releases the files of archives.
func (s *Server) Close() error {
	var err error
	for _, l := range s.layouts {
		err = errors.Join(err, l.Close())
	}
	return err
}
