package pipeline

import (
	"fmt"

	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signature"
	"github.com/waybill-dev/waybill/registry/signing"
)

const maxTrustedRootSize = 4 << 20

// Trust lists the accepted signers. A release needs the signature of any one of them, which is checked before the release is unpacked.
// The zero value accepts every release, signed or not.
type Trust struct {
	// Keys holds public keys, each as the path of a PEM file or as env://VARIABLE.
	Keys []string
	// Identity, if it is not nil, is accepted as a keyless signer. It needs a TrustedRoot.
	Identity *signing.Identity
	// TrustedRoot is the path of Sigstore's trusted_root.json.
	TrustedRoot string
}

func (t Trust) load() ([]signature.Verifier, error) {
	signers, err := signature.LoadKeys(t.Keys...)
	if err != nil || (t.Identity == nil && t.TrustedRoot == "") {
		return signers, err
	}
	if hints := t.missingForKeyless(); hints != nil {
		err := problem.BadInputf("checking a keyless signature needs an identity, its issuer and a trusted root")
		return nil, problem.WithHints(err, hints...)
	}
	text, problems := textfile.ReadFile(t.TrustedRoot, maxTrustedRootSize)
	if problems.Failed() {
		return nil, problems.Err()
	}
	signer, err := signing.Keyless(*t.Identity, []byte(text))
	if err != nil {
		return nil, fmt.Errorf("checking keyless signatures with %s: %w", t.TrustedRoot, err)
	}
	return append(signers, signer), nil
}

func (t Trust) missingForKeyless() (hints []problem.Hint) {
	if t.Identity == nil || t.Identity.Subject+t.Identity.SubjectPattern == "" {
		hints = append(hints, problem.Hint{To: "name the identity", Use: "Identity.Subject"})
	}
	if t.Identity == nil || t.Identity.Issuer == "" {
		hints = append(hints, problem.Hint{To: "name its issuer", Use: "Identity.Issuer"})
	}
	if t.TrustedRoot == "" {
		hints = append(hints, problem.Hint{To: "name the trusted root", Use: "TrustedRoot"})
	}
	return hints
}
