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
	used            bool
}

func (r *keyRule) covers(repository string) bool {
	return repository == r.pattern || strings.HasSuffix(r.pattern, "/") && strings.HasPrefix(repository, r.pattern)
}

// checkSignatures checks each image that has a rule, unless the lock says that one of the rule's keys signed its digest.
func (j *job) checkSignatures(ctx context.Context, uses []*image.Use, entries []lock.Image) error {
	if len(j.release.SignedImages) == 0 || j.pinning == Unpinned || j.pinning == asFarAsLocked {
		return nil
	}
	if j.builder.verifier == nil {
		return errors.New("the release has signedImages, and the builder has no Verifier")
	}
	rules, ok := j.keyRules()
	if !ok {
		return nil
	}
	errs := make([]error, len(uses))
	var checking sync.WaitGroup
	for i, use := range uses {
		rule, entry := ruleFor(rules, use.Repository), entries[i]
		switch {
		case rule == nil || entry.Digest == "":
		case j.pinning != update && slices.ContainsFunc(entry.SignedBy, func(key string) bool { return slices.Contains(rule.fingerprints, key) }):
		case j.pinning == Locked:
			j.problems.Add(j.notLocked(fmt.Sprintf("a check of %s against the key at %s", use, rule.origin)))
		default:
			checking.Go(func() {
				key, err := j.builder.verifier.VerifyImage(ctx, use.Repository+"@"+entry.Digest, rule.files)
				if err != nil {
					errs[i] = fmt.Errorf("%s: the image %s: %w", rule.origin, use, err)
					return
				}
				entry.SignedBy = []string{key}
				j.lock.PutImage(entry)
			})
		}
	}
	checking.Wait()
	for _, rule := range rules {
		if !rule.used {
			j.problems.Add(problem.Warnf(rule.origin, "signedImages: the release has no image from %s, so this key checks nothing", rule.pattern).
				WithFix("write a repository as `waybill images` prints it under SOURCE, or end a prefix in /*"))
		}
	}
	return errors.Join(errs...)
}

// ruleFor returns the most specific rule, so that a key for a whole registry cannot stand in for a team's.
func ruleFor(rules []*keyRule, repository string) (best *keyRule) {
	for _, rule := range rules {
		if rule.covers(repository) {
			if rule.used = true; best == nil || len(rule.pattern) > len(best.pattern) {
				best = rule
			}
		}
	}
	return best
}

// keyRules joins the entries for one pattern into one rule.
func (j *job) keyRules() (rules []*keyRule, ok bool) {
	var problems problem.List
	for _, entry := range j.release.SignedImages {
		pattern, isPattern := imagePattern(entry.Image)
		if !isPattern {
			problems.Add(problem.Errorf(entry.Origin, "signedImages: %q is not a repository", entry.Image).
				WithFix("write image: registry.example.com/team/app with no tag, or registry.example.com/team/* for all below it"))
			continue
		}
		text, fingerprints, err := j.readKey(entry.Key)
		if err != nil {
			problems.Add(problem.Errorf(entry.Origin, "signedImages: %v", err).WithFix("set key to a public key's file, relative to this file"))
			continue
		}
		i := slices.IndexFunc(rules, func(r *keyRule) bool { return r.pattern == pattern })
		if i < 0 {
			i, rules = len(rules), append(rules, &keyRule{pattern: pattern, origin: entry.Origin, files: map[string][]byte{}})
		}
		rules[i].files[entry.Key.Local()], rules[i].fingerprints = text, append(rules[i].fingerprints, fingerprints...)
	}
	j.problems.Add(problems...)
	return rules, problems == nil
}

func (j *job) readKey(key release.Path) ([]byte, []string, error) {
	if key.Value == "" || key.IsRemote() {
		return nil, nil, errors.New("it names no key file")
	}
	text, problems := j.in.files().ReadText(key.Local(), maxKeyFileSize)
	if problems != nil {
		return nil, nil, fmt.Errorf("%s: %s", problems[0].Origin, problems[0].Message)
	}
	fingerprints, err := j.builder.verifier.Fingerprints(map[string][]byte{key.Local(): []byte(text)})
	return []byte(text), fingerprints, err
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
