package builder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/waybill-dev/waybill/builder/internal/image"
	"github.com/waybill-dev/waybill/builder/internal/lock"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/problem"
)

// An ImageVerifier checks the signatures that a release file's signedImages asks for. keyFiles holds PEM text by the name of its file.
type ImageVerifier interface {
	// Fingerprints returns the fingerprint of each public key in the files.
	Fingerprints(keyFiles map[string][]byte) ([]string, error)
	// VerifyImage returns the fingerprint of a key, from any of the files, that signed the image at REPOSITORY@DIGEST.
	VerifyImage(ctx context.Context, reference string, keyFiles map[string][]byte) (fingerprint string, err error)
}

const maxKeyFileSize = 1 << 20

// A keyRule says which keys may sign the images of one repository, or of all below one.
type keyRule struct {
	// pattern is a repository, or a prefix that ends in a slash.
	pattern, origin string
	files           map[string][]byte
	fingerprints    []string
}

func (r *keyRule) covers(repository string) bool {
	return repository == r.pattern || strings.HasSuffix(r.pattern, "/") && strings.HasPrefix(repository, r.pattern)
}

// checkSignatures verifies each image that has a rule, unless the lock records that one of the rule's keys signed its digest.
func (p pinner) checkSignatures(
	ctx context.Context, wanted []release.SignedImage, uses []*image.Use, entries []lock.Image,
) (problem.List, error) {
	if len(wanted) == 0 || p.pinning.isDraft() {
		return nil, nil
	}
	if p.Verifier == nil {
		return nil, errors.New("the release has signedImages, and the builder has no Verifier")
	}
	rules, problems := p.keyRules(wanted)
	if problems != nil {
		return problems, nil
	}
	errs := make([]error, len(uses))
	var verifying sync.WaitGroup
	for i, use := range uses {
		rule, entry := ruleFor(rules, use.Repository), entries[i]
		if rule == nil || entry.Digest == "" {
			continue
		}
		isRecorded := slices.ContainsFunc(entry.SignedBy, func(key string) bool { return slices.Contains(rule.fingerprints, key) })
		switch p.pinning.action(isRecorded) {
		case refuse:
			problems.Add(p.notLocked(fmt.Sprintf("a check of %s against the key at %s", use, rule.origin)))
		case lookUp:
			verifying.Go(func() { errs[i] = p.verify(ctx, rule, use, entry) })
		}
	}
	verifying.Wait()
	for _, rule := range rules {
		if !slices.ContainsFunc(uses, func(use *image.Use) bool { return rule.covers(use.Repository) }) {
			problems.Add(problem.Warnf(rule.origin, "signedImages: the release has no image from %s, so this key checks nothing",
				rule.pattern).WithFix("write the repository of an image's source, or end a prefix in /*").
				WithHint(problem.Hint{To: "list the sources", Use: "Images", Value: p.argument}))
		}
	}
	return problems, errors.Join(errs...)
}

// verify checks an image's signature, and records in the lock which key made it.
func (p pinner) verify(ctx context.Context, rule *keyRule, use *image.Use, entry lock.Image) error {
	key, err := p.Verifier.VerifyImage(ctx, use.Repository+"@"+entry.Digest, rule.files)
	if err != nil {
		return fmt.Errorf("%s: the image %s: %w", rule.origin, use, err)
	}
	entry.SignedBy = []string{key}
	p.lock.PutImage(entry)
	return nil
}

// ruleFor returns the most specific rule, so that a key for a whole registry is not accepted in place of a team's key.
func ruleFor(rules []*keyRule, repository string) (best *keyRule) {
	for _, rule := range rules {
		if rule.covers(repository) && (best == nil || len(rule.pattern) > len(best.pattern)) {
			best = rule
		}
	}
	return best
}

// keyRules reads the keys, and joins the entries that have the same pattern into one rule.
func (p pinner) keyRules(entries []release.SignedImage) (rules []*keyRule, problems problem.List) {
	for _, entry := range entries {
		pattern, isPattern := imagePattern(entry.Image)
		if !isPattern {
			problems.Add(problem.Errorf(entry.Origin, "signedImages: %q is not a repository", entry.Image).
				WithFix("write image: registry.example.com/team/app with no tag, or registry.example.com/team/* for all below it"))
			continue
		}
		text, fingerprints, err := p.readKey(entry.Key)
		if err != nil {
			problems.Add(problem.Errorf(entry.Origin, "signedImages: %v", err).
				WithFix("set key to a public key's file, relative to this file"))
			continue
		}
		i := slices.IndexFunc(rules, func(r *keyRule) bool { return r.pattern == pattern })
		if i < 0 {
			i, rules = len(rules), append(rules, &keyRule{pattern: pattern, origin: entry.Origin, files: map[string][]byte{}})
		}
		rules[i].files[entry.Key.Local()] = text
		rules[i].fingerprints = append(rules[i].fingerprints, fingerprints...)
	}
	return rules, problems
}

func (p pinner) readKey(key release.Path) (text []byte, fingerprints []string, err error) {
	if key.Value == "" || key.IsRemote() {
		return nil, nil, errors.New("the entry names no key file")
	}
	content, problems := p.lock.FS.ReadText(key.Local(), maxKeyFileSize)
	if problems != nil {
		return nil, nil, fmt.Errorf("%s: %s", problems[0].Origin, problems[0].Message)
	}
	fingerprints, err = p.Verifier.Fingerprints(map[string][]byte{key.Local(): []byte(content)})
	return []byte(content), fingerprints, err
}

// imagePattern returns a repository or a prefix in the spelling that images are matched in.
func imagePattern(text string) (string, bool) {
	if prefix, ok := strings.CutSuffix(text, "/*"); ok {
		// Two more elements keep Docker Hub's library/ out of it.
		const below = "any/any"
		r, err := image.Parse(prefix + "/" + below)
		return strings.TrimSuffix(r.Repository, below), err == nil
	}
	// A name that has a tag or a digest takes no second one.
	r, err := image.Parse(text + ":any")
	return r.Repository, err == nil
}
