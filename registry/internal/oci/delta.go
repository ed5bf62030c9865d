package oci

import (
	"cmp"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// A Delta holds, by digest, the blobs that an archive leaves out because its receiver already has them.
type Delta map[v1.Hash]OmittedBlob

// An OmittedBlob is a blob that the receiver got with an earlier release.
type OmittedBlob struct {
	Digest v1.Hash `json:"digest"`
	Size   int64   `json:"size"`
	// Repository is the path, under a mirror's prefix, of a repository that has the blob.
	Repository string `json:"repository"`
	// Base is the earlier release, written NAME:VERSION@DIGEST.
	Base string `json:"base"`
}

// Sorted returns the blobs in order of digest.
func (d Delta) Sorted() []OmittedBlob {
	return slices.SortedFunc(maps.Values(d), func(a, b OmittedBlob) int { return cmp.Compare(a.Digest.Hex, b.Digest.Hex) })
}
