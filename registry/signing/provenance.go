package signing

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/internal/cosignspec"
	"github.com/waybill-dev/waybill/registry/internal/oci"
	"github.com/waybill-dev/waybill/registry/signature"
)

const (
	builderID = "https://waybill.dev/waybill"
	buildType = "https://waybill.dev/build/v1"
)

// A Build describes how a release was built, for its provenance.
type Build struct {
	// Version is the version of Waybill that built the release.
	Version string    `json:"version"`
	Time    time.Time `json:"time"`
	Source  Source    `json:"source,omitzero"`
	// Files holds the digests of the release file and the lock by their names, where they are known.
	Files map[string]v1.Hash `json:"-"`
}

// A Source is the revision that a release was built from.
type Source struct {
	URI      string `json:"uri,omitempty"`
	Revision string `json:"revision,omitempty"`
	// Modified says that tracked files differed from the revision, or that the release file is not in it.
	Modified bool `json:"modified,omitempty"`
}

// provenance is the predicate of SLSA provenance v1.
type provenance struct {
	BuildDefinition struct {
		BuildType          string `json:"buildType"`
		ExternalParameters struct {
			Name    string            `json:"name"`
			Version string            `json:"version"`
			Labels  map[string]string `json:"labels,omitempty"`
			Source  Source            `json:"source,omitzero"`
		} `json:"externalParameters"`
		ResolvedDependencies []cosignspec.Resource `json:"resolvedDependencies,omitempty"`
	} `json:"buildDefinition"`
	RunDetails struct {
		Builder struct {
			ID      string            `json:"id"`
			Version map[string]string `json:"version"`
		} `json:"builder"`
		Metadata struct {
			FinishedOn time.Time `json:"finishedOn,omitzero"`
		} `json:"metadata"`
	} `json:"runDetails"`
}

func newProvenance(b *bundle.Bundle, build Build) *provenance {
	p := &provenance{}
	definition, parameters, run := &p.BuildDefinition, &p.BuildDefinition.ExternalParameters, &p.RunDetails
	definition.BuildType, definition.ResolvedDependencies = buildType, dependencies(b, build)
	parameters.Name, parameters.Version, parameters.Labels, parameters.Source = b.Name, b.Version, b.Labels, build.Source
	run.Builder.ID, run.Builder.Version = builderID, map[string]string{"waybill": build.Version}
	run.Metadata.FinishedOn = build.Time.UTC().Truncate(time.Second)
	return p
}

func dependencies(b *bundle.Bundle, build Build) []cosignspec.Resource {
	var all []cosignspec.Resource
	if source := build.Source; commitPattern.MatchString(source.Revision) {
		all = append(all, cosignspec.Resource{Name: "source", URI: source.URI, Digest: map[string]string{"gitCommit": source.Revision}})
	}
	for _, name := range slices.Sorted(maps.Keys(build.Files)) {
		all = append(all, cosignspec.Resource{Name: "file/" + name, Digest: digestSet(build.Files[name])})
	}
	for _, c := range b.Components {
		// A component from the release's own folder has no digest; the source revision covers it.
		if digest, err := v1.NewHash(c.Digest); err == nil {
			resource := cosignspec.Resource{Name: "component/" + c.Name, Digest: digestSet(digest)}
			if strings.Contains(c.Source, "://") {
				resource.URI = c.Source
			}
			all = append(all, resource)
		}
	}
	for _, image := range b.Images {
		if digest, err := v1.NewHash(image.Digest); err == nil {
			all = append(all, cosignspec.Resource{Name: "image/" + image.Source, URI: "oci://" + image.Source, Digest: digestSet(digest)})
		}
	}
	return all
}

var commitPattern = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// Inspect returns the build that a release's provenance describes. It is nil unless one of the verifiers accepts provenance that
// Sign wrote, and its Files are empty. hidden is true if the release has Sigstore bundles and the verifiers accept no signature among
// them, so that Flux and cosign may not see the signature.
func Inspect(ctx context.Context, release *registry.Release, verifiers []signature.Verifier) (build *Build, hidden bool, err error) {
	snapshot, err := (*oci.Subject)(release.Subject()).Snapshot(ctx)
	if err != nil {
		return nil, false, err
	}
	subject := (*registry.Subject)(snapshot)
	if hasBundles(snapshot) {
		_, err := signature.Find(ctx, subject, signature.SigstoreBundle, cosignspec.SignPredicate, verifiers)
		hidden = errors.Is(err, signature.ErrUntrusted)
		if err != nil && !hidden {
			return nil, false, err
		}
	}
	proof, err := signature.Find(ctx, subject, "", cosignspec.ProvenancePredicate, verifiers)
	if err != nil && !errors.Is(err, signature.ErrUntrusted) {
		return nil, hidden, err
	}
	var p provenance
	if proof == nil || json.Unmarshal(proof.Predicate, &p) != nil || p.BuildDefinition.BuildType != buildType {
		return nil, hidden, nil //nolint:nilerr // There is no provenance, or only that of another builder.
	}
	return &Build{
		Version: p.RunDetails.Builder.Version["waybill"], Time: p.RunDetails.Metadata.FinishedOn,
		Source: p.BuildDefinition.ExternalParameters.Source,
	}, hidden, nil
}
