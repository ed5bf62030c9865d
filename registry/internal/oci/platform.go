package oci

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Platforms maps each platform of an image, such as "linux/arm/v7", to the digest of its manifest.
// Attestations are left out. Where a platform repeats, the first counts, as it does for a runtime.
func Platforms(ctx context.Context, repo Repository, image *Manifest) (map[string]string, error) {
	platforms := map[string]string{}
	seen := map[v1.Hash]bool{}
	add := func(p v1.Platform, digest v1.Hash) {
		if _, ok := platforms[platformName(p)]; !ok && p.OS != "" && p.OS != "unknown" {
			platforms[platformName(p)] = digest.String()
		}
	}
	var walk func(m *Manifest, depth int) error
	walk = func(m *Manifest, depth int) error {
		if depth > MaxDepth {
			return fmt.Errorf("%s: indexes nest more than %d deep", repo, MaxDepth)
		}
		if m.Config != nil && m.Config.MediaType.IsConfig() {
			p, err := configuredPlatform(ctx, repo, *m.Config)
			add(p, m.Digest)
			return err
		}
		for _, child := range m.Manifests {
			if child.Platform != nil && !child.MediaType.IsIndex() {
				add(*child.Platform, child.Digest)
				continue
			}
			if seen[child.Digest] {
				continue
			}
			seen[child.Digest] = true
			nested, err := repo.Manifest(ctx, child.Digest.String())
			if err == nil {
				err = walk(nested, depth+1)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return platforms, walk(image, 0)
}

func configuredPlatform(ctx context.Context, repo Repository, config v1.Descriptor) (v1.Platform, error) {
	var p v1.Platform
	content, err := ReadAll(ctx, repo, config, MaxManifestSize)
	if err != nil {
		return p, err
	}
	if err := json.Unmarshal(content, &p); err != nil {
		return p, fmt.Errorf("%s: parsing config %s: %w", repo, config.Digest, err)
	}
	return p, nil
}

// platformName drops a variant that is its architecture's default, so that one platform has one name.
func platformName(p v1.Platform) string {
	name := p.OS + "/" + p.Architecture
	if short := p.Architecture + "/" + p.Variant; p.Variant == "" || short == "arm64/v8" || short == "amd64/v1" {
		return name
	}
	return name + "/" + p.Variant
}

// ForPlatform returns the manifest of an image that runs on a platform.
func ForPlatform(ctx context.Context, repo Repository, image *Manifest, platform string) (*Manifest, error) {
	wanted, err := v1.ParsePlatform(platform)
	if err != nil {
		return nil, err
	}
	platforms, err := Platforms(ctx, repo, image)
	if err != nil {
		return nil, err
	}
	name := platformName(*wanted)
	digest, ok := platforms[name]
	if !ok && name == "linux/arm" {
		digest, ok = platforms["linux/arm/v7"]
	}
	switch {
	case !ok:
		return nil, fmt.Errorf("%s is not built for %s, only for %s", Name(repo, image.Digest.String()), platform,
			strings.Join(slices.Sorted(maps.Keys(platforms)), ", "))
	case digest == image.Digest.String():
		return image, nil
	}
	return repo.Manifest(ctx, digest)
}
