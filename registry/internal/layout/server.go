package layout

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A server holds what a registry would hold after the layouts were mirrored into it in turn.
type server struct {
	layouts []*Layout
	prefix  string
	// tags is keyed by repository and tag. merged holds the manifests and configs that were made by merging signatures.
	tags   map[string]map[string]v1.Hash
	merged map[v1.Hash][]byte
}

// NewHandler answers the pull and discovery requests of the OCI distribution specification.
// It serves the layouts' repositories under a prefix, which is empty or ends in a slash.
func NewHandler(ctx context.Context, layouts []*Layout, prefix string) (http.Handler, error) {
	s := &server{layouts: layouts, prefix: prefix, tags: map[string]map[string]v1.Hash{}, merged: map[v1.Hash][]byte{}}
	for _, l := range layouts {
		if err := s.checkBase(l); err != nil {
			return nil, err
		}
		for _, repository := range l.Repositories() {
			if s.tags[repository] == nil {
				s.tags[repository] = map[string]v1.Hash{}
			}
			tags := l.Tags(repository)
			for _, tag := range slices.Sorted(maps.Keys(tags)) {
				if err := s.add(s.tags[repository], tag, tags[tag].Digest); err != nil {
					return nil, err
				}
			}
		}
	}
	return s, ctx.Err()
}

func (s *server) checkBase(l *Layout) error {
	for _, omitted := range l.delta.Sorted() {
		f, err := s.open(omitted.Digest)
		if err != nil {
			return problem.Refusedf("%s builds on the release %s, and leaves out its blob %s; name that release's archive too",
				l, omitted.Base, omitted.Digest)
		}
		f.Close()
	}
	return nil
}

func (s *server) add(tags map[string]v1.Hash, tag string, digest v1.Hash) error {
	earlier, taken := tags[tag]
	switch {
	case !taken || earlier == digest:
		tags[tag] = digest
		return nil
	case !strings.HasPrefix(tag, "sha256-") || strings.HasSuffix(tag, ".sbom"):
		tags[oci.SuffixedTag(tag, digest)] = digest
		return nil
	}
	there, err := s.manifest(earlier)
	if err != nil {
		return err
	}
	m, err := s.manifest(digest)
	if err != nil {
		return err
	}
	var config oci.Bytes
	if m.MediaType.IsIndex() {
		m, err = oci.ReferrersIndex(slices.Concat(there.Manifests, m.Manifests))
	} else {
		m, config, err = oci.MergeLayers(there, m)
	}
	if err != nil {
		return err
	}
	if config != nil {
		s.merged[artifact.Digest(config)] = config
	}
	tags[tag], s.merged[m.Digest] = m.Digest, m.Raw
	return nil
}

func (s *server) open(digest v1.Hash) (section, error) {
	if content, ok := s.merged[digest]; ok {
		return inMemory(content), nil
	}
	for _, l := range s.layouts {
		if f, err := l.openBlob(digest); !oci.IsAbsent(err) {
			return f, err
		}
	}
	return section{}, fs.ErrNotExist
}

func (s *server) manifest(digest v1.Hash) (*oci.Manifest, error) {
	f, err := s.open(digest)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.manifest(digest)
}

var route = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|referrers|tags)/([^/]+)$`)

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	w.Header().Set("Content-Type", "application/json")
	match := route.FindStringSubmatch(r.URL.Path)
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		fail(w, http.StatusMethodNotAllowed, "UNSUPPORTED", "this registry is read-only")
	case r.URL.Path == "/v2/" || r.URL.Path == "/v2":
		reply(w, struct{}{})
	case r.URL.Path == "/v2/_catalog":
		s.serveCatalog(w, r)
	case match == nil || (match[2] == "tags" && match[3] != "list"):
		fail(w, http.StatusNotFound, "UNSUPPORTED", "there is no such endpoint")
	default:
		s.serveRepository(w, r, match[1], match[2], match[3])
	}
}

func (s *server) serveCatalog(w http.ResponseWriter, r *http.Request) {
	var names []string
	for name := range s.tags {
		names = append(names, s.prefix+name)
	}
	reply(w, struct {
		Repositories []string `json:"repositories"`
	}{page(w, r, names)})
}

func (s *server) serveRepository(w http.ResponseWriter, r *http.Request, name, kind, reference string) {
	path, prefixed := strings.CutPrefix(name, s.prefix)
	tags := s.tags[path]
	digest, err := v1.NewHash(reference)
	switch {
	case !prefixed || tags == nil:
		fail(w, http.StatusNotFound, "NAME_UNKNOWN", "there is no such repository")
	case kind == "tags":
		reply(w, struct {
			Name string   `json:"name"`
			Tags []string `json:"tags"`
		}{name, page(w, r, slices.Collect(maps.Keys(tags)))})
	case kind == "manifests" && !oci.IsDigest(reference):
		s.serveManifest(w, r, tags[reference])
	case err != nil:
		fail(w, http.StatusBadRequest, "DIGEST_INVALID", "that is not a digest")
	case kind == "manifests":
		s.serveManifest(w, r, digest)
	case kind == "blobs":
		s.serveBlob(w, r, digest)
	default:
		s.serveReferrers(w, r, tags[oci.FallbackTag(digest)])
	}
}

func (s *server) serveManifest(w http.ResponseWriter, r *http.Request, digest v1.Hash) {
	m, err := (*oci.Manifest)(nil), fs.ErrNotExist
	if digest.Hex != "" {
		m, err = s.manifest(digest)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, problem.ErrBadInput): // the latter is a blob
		fail(w, http.StatusNotFound, "MANIFEST_UNKNOWN", "there is no such manifest")
	case err != nil:
		fail(w, http.StatusInternalServerError, "MANIFEST_INVALID",
			"the manifest is damaged; verify the release with its images to learn more")
	default:
		serveContent(w, r, string(m.MediaType), digest, bytes.NewReader(m.Raw))
	}
}

func (s *server) serveBlob(w http.ResponseWriter, r *http.Request, digest v1.Hash) {
	f, err := s.open(digest)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		fail(w, http.StatusNotFound, "BLOB_UNKNOWN", "there is no such blob")
	case err != nil:
		fail(w, http.StatusInternalServerError, "BLOB_UNKNOWN", "the blob cannot be read; verify the release with its images to learn more")
	default:
		defer f.Close()
		serveContent(w, r, "application/octet-stream", digest, f)
	}
}

func (s *server) serveReferrers(w http.ResponseWriter, r *http.Request, fallback v1.Hash) {
	index := &oci.Manifest{}
	var err error
	if fallback.Hex != "" {
		index, err = s.manifest(fallback)
	}
	if err == nil {
		entries := index.Manifests
		if wanted := r.URL.Query().Get("artifactType"); wanted != "" {
			// Some clients leave the plus sign of a type unescaped.
			wanted = strings.ReplaceAll(wanted, " ", "+")
			entries = slices.DeleteFunc(entries, func(d v1.Descriptor) bool { return d.ArtifactType != wanted })
			w.Header().Set("OCI-Filters-Applied", "artifactType")
		}
		index, err = oci.ReferrersIndex(entries)
	}
	if err != nil {
		fail(w, http.StatusInternalServerError, "MANIFEST_INVALID",
			"the list of referrers is damaged; verify the release with its images to learn more")
		return
	}
	serveContent(w, r, string(index.MediaType), index.Digest, bytes.NewReader(index.Raw))
}

func serveContent(w http.ResponseWriter, r *http.Request, mediaType string, digest v1.Hash, content io.ReadSeeker) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Docker-Content-Digest", digest.String())
	w.Header().Set("ETag", strconv.Quote(digest.String()))
	http.ServeContent(w, r, "", time.Time{}, content)
}

// page returns the names that the query's "n" and "last" ask for, and links to the rest.
func page(w http.ResponseWriter, r *http.Request, names []string) []string {
	last := r.URL.Query().Get("last")
	names = append([]string{}, slices.DeleteFunc(names, func(name string) bool { return name <= last })...)
	slices.Sort(names)
	n, err := strconv.Atoi(r.URL.Query().Get("n"))
	if err != nil || n < 0 || n >= len(names) {
		return names
	}
	if n > 0 {
		w.Header().Set("Link", fmt.Sprintf(`<%s?n=%d&last=%s>; rel="next"`, r.URL.EscapedPath(), n, url.QueryEscape(names[n-1])))
	}
	return names[:n]
}

func fail(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"errors":[{"code":%q,"message":%q}]}`+"\n", code, message)
}

func reply(w http.ResponseWriter, body any) {
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
