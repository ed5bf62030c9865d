package node

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/tarfile"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
)

// A Target is a verified release with the host's facts filled in, before it is installed.
type Target struct {
	// Bundle and Group are set only in an apply.
	Bundle *bundle.Bundle
	Group  bundle.NodeGroup
	// Facts holds the values of the group's facts, except secret ones. Defaulted names those that were not given.
	Facts     map[string]string
	Defaulted []string

	change *change
}

func (c *change) describeTarget(group bundle.NodeGroup) *Target {
	t := &Target{Group: group, Facts: summarize(c.target).Facts, change: c}
	if c.source != nil {
		t.Bundle = c.source.bundle
	}
	for _, fact := range c.target.Facts {
		if !fact.Given {
			t.Defaulted = append(t.Defaulted, fact.Name)
		}
	}
	return t
}

func (t *Target) file(path string) (state.File, bool) {
	files := t.change.target.Files
	if i := slices.IndexFunc(files, func(f state.File) bool { return f.Path == path }); i >= 0 {
		return files[i], true
	}
	return state.File{}, false
}

// Has reports whether the release installs a file at path.
func (t *Target) Has(path string) bool {
	_, found := t.file(path)
	return found
}

// Content returns what the release installs at path. It is nil if there is no such file, or if it comes from an image or a carried file.
func (t *Target) Content(path string) []byte {
	file, found := t.file(path)
	if !found || file.FromImage != nil || file.FromFile != nil {
		return nil
	}
	content, _ := t.change.readShared(file) // A change that needs a damaged copy reports it.
	return content
}

// StaticPods returns the manifests of the release's static pods, and of those that it had adopted and now puts back.
func (t *Target) StaticPods() (manifests [][]byte) {
	c := t.change
	for _, service := range c.target.Services {
		if service.Manifest != "" {
			manifests = append(manifests, t.Content(service.Manifest))
		}
	}
	for _, service := range c.release.Current().Services {
		if original, adopted := c.release.Originals[service.Manifest]; adopted && !t.Has(service.Manifest) {
			manifest, _ := c.blobs().Read(original.Digest, maxStoredSize) // A change that needs a damaged copy reports it.
			manifests = append(manifests, manifest)
		}
	}
	return manifests
}

// Copy writes what the release installs at path to w, and fetches it if necessary. It works only in an apply, and until the function
// that was given the Target returns. After an error, w may hold content that does not match the release.
func (t *Target) Copy(ctx context.Context, w io.Writer, path string) error {
	c := t.change
	file, found := t.file(path)
	switch {
	case !found:
		return &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
	case file.FromFile != nil:
		return c.copyCarried(ctx, w, *file.FromFile)
	case file.FromImage == nil:
		_, err := io.Copy(w, bytes.NewReader(t.Content(path)))
		return err
	}
	content, err := c.source.OpenImageFile(ctx, *file.FromImage, c.target.Platform)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(w, content)
	return err
}

func (c *change) copyCarried(ctx context.Context, w io.Writer, from bundle.FileReference) error {
	file, part, _ := c.findCarried(from) // pinCarriedFiles has found it
	var digest string
	write := func(content io.Reader) (err error) {
		digest, _, err = disk.Digest(io.TeeReader(content, w))
		return err
	}
	err := c.readCarried(ctx, file, func(content io.Reader) error {
		if part.Path == "" {
			return write(content)
		}
		return tarfile.Walk(content, func(header *tar.Header, member io.Reader) error {
			if digest != "" || !tarfile.IsRegular(header) || header.Name != cmp.Or(part.Target, part.Path) {
				return nil
			}
			return write(member)
		})
	})
	if err == nil && digest != part.Digest {
		return fmt.Errorf("the file %s does not hold what the release records", file.Path())
	}
	return err
}

// Preview verifies a release, fills in the facts and checks the host as Apply would. Then it calls visit. It writes nothing, and logs no
// warning. It does not check the requirements for whose paths supplied returns true, since the caller is going to meet them.
func (n *Node) Preview(ctx context.Context, options ApplyOptions, supplied func(path string) bool, visit func(*Target) error) error {
	if err := options.check(); err != nil {
		return err
	}
	options.DryRun = true
	r, err := n.beginApply(ctx, options)
	if err != nil {
		return err
	}
	defer r.end()
	quiet := *n
	quiet.log, r.Node = slog.New(slog.DiscardHandler), &quiet
	from := &location{name: options.Bundle, keys: options.Keys}
	defer from.Close()
	c, group, err := r.newApply(ctx, from, options)
	if err != nil {
		return err
	}
	// No plan is valid while a journal is open. Apply finishes that change first, and then checks the host.
	if c.unfinished() == nil {
		rest := group
		rest.Requires = slices.DeleteFunc(slices.Clone(group.Requires), func(need bundle.Requirement) bool { return supplied(need.Path) })
		if err := c.check(ctx, c.unmet(rest)); err != nil {
			return err
		}
	}
	return visit(c.describeTarget(group))
}
