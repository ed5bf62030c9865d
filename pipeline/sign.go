package pipeline

import (
	"context"
	"os"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
	"github.com/waybill-dev/waybill/registry/signing"
)

// A Signer says how releases are signed.
type Signer struct {
	Keys []*signing.PrivateKey
	// Format defaults to signature.Legacy.
	Format signature.Format
	// Source is what the provenance names. Build completes it from Git or the CI system.
	Source signing.Source
	// Version is that of Waybill, for the provenance.
	Version string
}

// Sign adds each key's signature and provenance to a release that was built earlier, and returns a report for each key.
// The provenance names only the Source that the Signer has: the checkout in which a release is signed need not be the one that built it.
func (s Signer) Sign(ctx context.Context, release *registry.Release) ([]*signing.Report, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	return s.sign(ctx, release, nil)
}

func (s Signer) check() error {
	if s.Source.URI != "" && publicURI(s.Source.URI) == "" {
		return problem.BadInputf("--source-uri is not a URL, such as https://git.example.com/team/platform")
	}
	return nil
}

func (s Signer) sign(ctx context.Context, release *registry.Release, files map[string]v1.Hash) ([]*signing.Report, error) {
	s.Source.URI = publicURI(s.Source.URI)
	build := signing.Build{Version: s.Version, Time: time.Now(), Source: s.Source, Files: files}
	var reports []*signing.Report
	for _, key := range s.Keys {
		report, err := key.Sign(ctx, release, s.Format, build)
		if err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// inputFiles returns the release file and the lock by digest. It leaves out what came through a pipe.
// pending holds the locks that are about to be written.
func inputFiles(built builder.Release, pending map[string][]byte) map[string]v1.Hash {
	files := map[string]v1.Hash{}
	for _, path := range []string{built.File, built.Lock} {
		content, known := pending[path]
		if !known && isRegular(path) {
			var err error
			content, err = os.ReadFile(path)
			known = err == nil
		}
		if known {
			files[filepath.Base(path)] = artifact.Digest(content)
		}
	}
	return files
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
