package pipeline

import (
	"context"
	"errors"
	"strings"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
)

// A VerifiedRelease is a release that Verify found complete and undamaged.
type VerifiedRelease struct {
	bundle.Release
	*registry.VerifyReport
	// Signature is nil if the Client's Trust names no signer.
	Signature *VerifiedSignature `json:"signature,omitempty"`
	// LeftBehind lists what the release refers to but does not include.
	LeftBehind []bundle.Omission `json:"leftBehind,omitempty"`
}

// Verify checks every release at a location: first its signature, and then that its bundle and chart match their digests.
// With deep, it reads the images too. It sends registry.Progress events. A failed check is an error of the kind problem.ErrRefused.
func (c Client) Verify(ctx context.Context, location string, deep bool) ([]VerifiedRelease, error) {
	o, err := c.newOpener()
	if err != nil {
		return nil, err
	}
	defer o.close()
	releases, err := o.openAll(ctx, []string{location}, o.checks()...)
	if err != nil {
		return nil, withRepairHints(err, location)
	}
	var verified []VerifiedRelease
	for _, r := range releases {
		report, err := r.Verify(ctx, deep)
		if err != nil {
			return nil, withRepairHints(err, location)
		}
		if deep && report.Images < len(r.Images) {
			c.Observe.Send(problem.Warnf("", "%s holds none of the images of %s %s", location, r.Name, r.Version).
				WithHint(problem.Hint{To: "add them", Use: "Mirror"}))
		}
		signed, err := o.describeSignature(ctx, r)
		if err != nil {
			return nil, err
		}
		verified = append(verified, VerifiedRelease{identify(r.Bundle), report, signed, r.LeftBehind})
	}
	return verified, nil
}

// withRepairHints adds, to an error about damage, how to repair that kind of location.
func withRepairHints(err error, location string) error {
	if !errors.Is(err, problem.ErrRefused) || errors.Is(err, signature.ErrUntrusted) {
		return err
	}
	if repository := repositoryOf(location); repository != "" {
		prefix := repository[:strings.LastIndex(repository, "/")]
		return problem.WithHints(err, problem.Hint{To: "repair it from an undamaged copy", Use: "MirrorOptions.Repair", Value: prefix})
	}
	return problem.WithHints(err,
		problem.Hint{To: "replace what is damaged from an undamaged copy", Use: "Mirror"},
		problem.Hint{To: "write it again, if a build wrote it", Use: "Build"})
}
