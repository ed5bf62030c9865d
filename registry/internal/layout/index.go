package layout

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

const (
	markerFile = "oci-layout"
	marker     = `{"imageLayoutVersion":"1.0.0"}`
	indexFile  = "index.json"

	nameAnnotation = "org.opencontainers.image.ref.name"
	maxIndexSize   = 16 << 20
)

// A tagSet holds, by repository and tag, what the tag names.
type tagSet map[string]map[string]v1.Descriptor

func (s tagSet) set(repository, tag string, d v1.Descriptor) {
	if s[repository] == nil {
		s[repository] = map[string]v1.Descriptor{}
	}
	s[repository][tag] = d
}

func (s tagSet) equal(other tagSet) bool {
	return maps.EqualFunc(s, other, func(a, b map[string]v1.Descriptor) bool {
		return maps.EqualFunc(a, b, func(a, b v1.Descriptor) bool { return a.Digest == b.Digest })
	})
}

func splitName(entry v1.Descriptor) (repository, tag string, ok bool) {
	repository, tag, _ = strings.Cut(entry.Annotations[nameAnnotation], ":")
	return repository, tag, artifact.IsRepository(repository) && artifact.IsTag(tag)
}

// errDamagedIndex marks an oci-layout or an index.json that cannot be parsed. Writing the layout again mends it.
var errDamagedIndex = errors.New("repeat the mirror or the build that wrote it")

// load reads the layout's tags and its delta. check, if set, compares index.json with what waybill.json says of it.
func (l *Layout) load(check func(c contents, index []byte) error) error {
	if err := checkMarker(l.medium); err != nil {
		return err
	}
	raw, err := readSmall(l.medium, indexFile)
	if err != nil {
		return err
	}
	c, err := readContents(l.medium)
	if err == nil && check != nil {
		err = check(c, raw)
	}
	if err != nil {
		return err
	}
	index, err := parseIndex(raw)
	if err != nil {
		return err
	}
	l.delta = c.delta()
	l.tags, err = tagsOf(index)
	return err
}

func checkMarker(m medium) error {
	content, err := readSmall(m, markerFile)
	if err != nil {
		return err
	}
	var version struct{ ImageLayoutVersion string }
	if json.Unmarshal(content, &version) != nil || version.ImageLayoutVersion == "" {
		return problem.BadInputf("%s does not name a version of the OCI image layout; %w", markerFile, errDamagedIndex)
	}
	if !strings.HasPrefix(version.ImageLayoutVersion, "1.") {
		return problem.BadInputf("%s does not name version 1 of the OCI image layout", markerFile)
	}
	return nil
}

func tagsOf(index *v1.IndexManifest) (tagSet, error) {
	tags := tagSet{}
	for _, entry := range index.Manifests {
		repository, tag, ok := splitName(entry)
		if !ok {
			continue // another program wrote this entry
		}
		if other, ok := tags[repository][tag]; ok && other.Digest != entry.Digest {
			return nil, problem.BadInputf("%s gives the name %s:%s to two manifests", indexFile, repository, tag)
		}
		tags.set(repository, tag, entry)
	}
	return tags, nil
}

func readSmall(m medium, name string) ([]byte, error) {
	f, err := m.open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, problem.WithHints(problem.BadInputf("%w", oci.Missingf("it has no %s, so it is not an OCI image layout", name)),
			problem.Hint{To: "build a release", Use: "Build"}, problem.Hint{To: "copy one", Use: "Mirror"})
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if f.Size() > maxIndexSize {
		return nil, problem.BadInputf("%s has %d bytes; the limit is %d MiB", name, f.Size(), maxIndexSize>>20)
	}
	return io.ReadAll(f)
}

func parseIndex(content []byte) (*v1.IndexManifest, error) {
	var index v1.IndexManifest
	if err := json.Unmarshal(content, &index); err != nil {
		return nil, problem.BadInputf("parsing %s: %w; %w", indexFile, err, errDamagedIndex)
	}
	for _, entry := range index.Manifests {
		if err := oci.CheckDescriptor(entry); err != nil {
			return nil, fmt.Errorf("%s: %w; %w", indexFile, err, errDamagedIndex)
		}
	}
	return &index, nil
}

// salvageIndex returns the entries of a damaged index that can still be read.
func salvageIndex(content []byte) *v1.IndexManifest {
	index := &v1.IndexManifest{}
	_, entries, _ := bytes.Cut(content, []byte(`"manifests"`))
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimLeft(entries, ": \t\r\n")))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('[') {
		return index
	}
	for {
		var (
			raw   json.RawMessage
			entry v1.Descriptor
		)
		if decoder.Decode(&raw) != nil {
			return index
		}
		if json.Unmarshal(raw, &entry) == nil && oci.CheckDescriptor(entry) == nil {
			index.Manifests = append(index.Manifests, entry)
		}
	}
}

// marshalIndex adds tags to an index, in an order that follows from its entries alone.
func marshalIndex(index *v1.IndexManifest, added tagSet) ([]byte, error) {
	entries := slices.DeleteFunc(append([]v1.Descriptor{}, index.Manifests...), func(entry v1.Descriptor) bool {
		repository, tag, _ := splitName(entry)
		_, replaced := added[repository][tag]
		return replaced
	})
	for repository, tags := range added {
		for tag, entry := range tags {
			entry.Annotations = map[string]string{nameAnnotation: repository + ":" + tag}
			entries = append(entries, entry)
		}
	}
	slices.SortStableFunc(entries, func(a, b v1.Descriptor) int {
		return cmp.Compare(a.Annotations[nameAnnotation], b.Annotations[nameAnnotation])
	})
	content, err := json.Marshal(v1.IndexManifest{
		SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: entries, Annotations: index.Annotations,
	})
	if len(content) > maxIndexSize {
		return nil, fmt.Errorf("%s would pass its limit of %d MiB; keep fewer releases in one location", indexFile, maxIndexSize>>20)
	}
	return content, err
}
