// Package agent holds the workflows that run on a node. It applies releases with the settings and the trusted keys that the host
// keeps under /etc/waybill, sets up clusters, and follows a cluster's rollout.
package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signature"
)

// An Agent manages the releases on one host. Apply and Watch use the host's settings.
type Agent struct {
	// Node has the workflows that need no settings, such as Status, Check and Recover.
	Node    *node.Node
	options node.Options
}

// New returns an agent, whose Node the caller must close. It writes nothing.
func New(options node.Options) (*Agent, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	n, err := node.New(options)
	if err != nil {
		return nil, err
	}
	return &Agent{Node: n, options: options}, nil
}

// ApplyOptions configures [Agent.Apply]. An option that is set overrides the same setting in /etc/waybill/node.yaml.
type ApplyOptions struct {
	node.ApplyOptions
	// KeyFiles names public keys to trust in addition to those in /etc/waybill/keys. Each is a file or env://VARIABLE.
	KeyFiles []string
	// Verify checks the bundle's signature even if the settings say noVerify. Giving a key does the same.
	Verify bool
	// CAFile holds the registry's certificate authorities, and AuthFile its login as docker login or podman login writes it.
	// The host remembers both. The value "none" makes it forget one.
	CAFile, AuthFile string
	// SiteFile names a site file. Its facts and its image prefix apply where neither the options nor the settings give another.
	SiteFile string
}

// Apply installs a release as [node.Node.Apply] does, after completing the options from the host's settings and trusted keys.
// On a control-plane node, it also refuses to start a second etcd, and a change after which the API server could not read its Secrets.
func (a *Agent) Apply(ctx context.Context, options ApplyOptions) (*node.Result, error) {
	options, err := a.complete(options)
	if err != nil {
		return nil, err
	}
	return a.guardedApply(ctx, options.ApplyOptions)
}

// guardedApply applies with the checks of a control-plane node, after the caller's own.
func (a *Agent) guardedApply(ctx context.Context, options node.ApplyOptions) (*node.Result, error) {
	options.ChangeOptions = withGuard(options.ChangeOptions, a.guardApply)
	return a.Node.Apply(ctx, options)
}

// Rollback is like [node.Node.Rollback], but refuses a generation whose API server could not read the cluster's Secrets.
func (a *Agent) Rollback(ctx context.Context, name string, options node.ChangeOptions) (*node.Result, error) {
	return a.Node.Rollback(ctx, name, withGuard(options, a.guardRevert))
}

// Uninstall is like [node.Node.Uninstall], but refuses to put back an adopted API server that could not read the cluster's Secrets.
func (a *Agent) Uninstall(ctx context.Context, name string, options node.ChangeOptions) (*node.Result, error) {
	return a.Node.Uninstall(ctx, name, withGuard(options, a.guardRevert))
}

// complete returns the options with the host's settings and trusted keys filled in.
func (a *Agent) complete(options ApplyOptions) (ApplyOptions, error) {
	file, err := loadSettings(a.options.Root)
	if err != nil {
		return options, err
	}
	options.Bundle, options.Group = cmp.Or(options.Bundle, file.Bundle), cmp.Or(options.Group, file.Group)
	if options.Bundle == "" {
		return options, problem.BadInputf("name a bundle, or set bundle in %s", hostpath.SettingsFile)
	}
	if err := file.addSite(cmp.Or(options.SiteFile, file.Site)); err != nil {
		return options, err
	}
	maps.Copy(file.Facts, options.Facts)
	options.Facts = file.Facts

	hasKeys := len(options.KeyFiles)+len(options.Keys) > 0
	options.NoVerify = options.NoVerify || (file.NoVerify && !options.Verify && !hasKeys)
	if !options.NoVerify || hasKeys {
		if options.Keys, err = trustedKeys(a.options.Root, options); err != nil {
			return options, err
		}
	}
	err = file.completeAccess(&options)
	return options, err
}

// trustedKeys returns the keys in options, followed by those in hostpath.KeyFolder under root.
func trustedKeys(root string, options ApplyOptions) ([]signature.Verifier, error) {
	folder, err := underRoot(root, hostpath.KeyFolder)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, problem.BadInputf("reading the trusted keys: %w", err)
	}
	files := slices.Clone(options.KeyFiles)
	for _, entry := range entries {
		// Hidden files are skipped, because macOS leaves ._cosign.pub beside a file that it copies.
		if name := entry.Name(); strings.EqualFold(path.Ext(name), ".pub") && !strings.HasPrefix(name, ".") {
			file, err := underRoot(root, path.Join(hostpath.KeyFolder, name))
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	if len(files)+len(options.Keys) == 0 && len(entries) > 0 {
		return nil, problem.WithHints(
			problem.BadInputf("no key is trusted, since no file in %s ends in .pub; rename %s", folder, entries[0].Name()),
			problem.Hint{To: "trust a key from elsewhere", Use: "KeyFiles", Value: "FILE"})
	}
	keys, err := signature.LoadKeys(files...)
	return slices.Concat(options.Keys, keys), err
}
