// Package helmrepo fetches Helm charts from registries and from HTTP repositories.
package helmrepo

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
	"github.com/waybill-dev/waybill/registry/internal/remote"
	"github.com/waybill-dev/waybill/registry/internal/transport"
)

const (
	maxChartSize = 32 << 20
	maxIndexSize = 128 << 20

	legacyLayerType = "application/tar+gzip"
)

// A Client fetches charts. It is safe for concurrent use.
type Client struct {
	options    transport.Options
	registries *remote.Client
	// added returns the repositories of `helm repo add`.
	added func() ([]repository, error)
}

// New returns a client that reads Helm's list of repositories when it first needs it.
func New(options transport.Options, repositoriesFile string) *Client {
	forRegistries := options
	forRegistries.LoginAdvice = func(host string) string { return "log in with `helm registry login " + host + "`" }
	return &Client{
		options:    options,
		registries: remote.New(transport.New(forRegistries)),
		added:      sync.OnceValues(func() ([]repository, error) { return readRepositories(repositoriesFile) }),
	}
}

// FromRegistry returns the archive of a chart's version, or of the highest version in a range.
func (c *Client) FromRegistry(ctx context.Context, host, path, version string) ([]byte, error) {
	repo := c.registries.Store(host, "").Repository(path)
	version = strings.ReplaceAll(version, "_", "+")
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err != nil && !oci.IsDigest(version) {
		tags, err := c.registries.AllTags(ctx, host, path)
		if err != nil {
			return nil, err
		}
		for i, tag := range tags {
			tags[i] = strings.ReplaceAll(tag, "_", "+")
		}
		i, err := pick(repo.String(), tags, version)
		if err != nil {
			return nil, err
		}
		version = tags[i]
	}
	// A tag cannot hold a plus sign.
	m, err := repo.Manifest(ctx, strings.ReplaceAll(version, "+", "_"))
	if err != nil {
		return nil, err
	}
	for _, layer := range m.Layers {
		if layer.MediaType == artifact.ChartLayerType || layer.MediaType == legacyLayerType {
			return oci.ReadAll(ctx, repo, layer, maxChartSize)
		}
	}
	return nil, problem.BadInputf("%s is not a Helm chart: it has no layer of type %s", oci.Name(repo, version), artifact.ChartLayerType)
}

// pick returns the position of the wanted version, or of the highest in the wanted range.
func pick(chart string, versions []string, wanted string) (int, error) {
	if i := slices.Index(versions, wanted); i >= 0 {
		return i, nil
	}
	if wanted == "" {
		wanted = "*"
	}
	constraint, err := semver.NewConstraint(wanted)
	if err != nil {
		return 0, problem.BadInputf("%q is neither a version of %s nor a range such as ~1.2: %w", wanted, chart, err)
	}
	var (
		best    *semver.Version
		bestPos int
	)
	for i, text := range versions {
		if v, err := semver.NewVersion(text); err == nil && constraint.Check(v) && (best == nil || v.GreaterThan(best)) {
			best, bestPos = v, i
		}
	}
	if best == nil {
		return 0, oci.Missingf("%s has no version that matches %s", chart, wanted)
	}
	return bestPos, nil
}
