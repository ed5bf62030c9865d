// Package agent holds the workflows that run on a node. It applies releases with the settings and the trusted keys that the host
// keeps under /etc/waybill, and follows a cluster's rollout.
package agent

import (
	"cmp"
	"context"
	"log/slog"
	"maps"

	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

// An Agent manages the releases on one host. Apply and Watch use the host's settings.
// The other workflows, such as Status, Check, Rollback, Recover and Uninstall, need no settings and come from the embedded Node.
type Agent struct {
	*node.Node
	options node.Options
}

// New returns an agent, which the caller must close. It writes nothing.
func New(options node.Options) (*Agent, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	n, err := node.New(options)
	if err != nil {
		return nil, err
	}
	return &Agent{Node: n, options: options}, nil
}

// ApplyOptions configures [Agent.Apply]. An option that is set overrides the same setting in [SettingsFile].
type ApplyOptions struct {
	node.ApplyOptions
	// KeyFiles names public keys to trust in addition to those in [KeyFolder]. Each is a file or env://VARIABLE.
	KeyFiles []string
	// Verify checks the bundle's signature even if the settings say noVerify. Giving a key does the same.
	Verify bool
	// CAFile holds the registry's certificate authorities, and AuthFile its login as docker login or podman login writes it.
	// The host remembers both. The value "none" makes it forget one.
	CAFile, AuthFile string
}

// Apply installs a release as [node.Node.Apply] does, after completing the options from the host's settings and trusted keys.
func (a *Agent) Apply(ctx context.Context, options ApplyOptions) (*node.Result, error) {
	file, err := loadSettings(a.options.Root)
	if err != nil {
		return nil, err
	}
	merged := options.ApplyOptions
	merged.Bundle, merged.Group = cmp.Or(merged.Bundle, file.Bundle), cmp.Or(merged.Group, file.Group)
	if merged.Bundle == "" {
		return nil, problem.BadInputf("name a bundle, or set bundle in %s", SettingsFile)
	}
	maps.Copy(file.Facts, merged.Facts)
	merged.Facts = file.Facts

	hasKeys := len(options.KeyFiles)+len(options.Keys) > 0
	merged.NoVerify = merged.NoVerify || (file.NoVerify && !options.Verify && !hasKeys)
	if !merged.NoVerify || hasKeys {
		if merged.Keys, err = trustedKeys(a.options.Root, options); err != nil {
			return nil, err
		}
	}
	if merged.Images, err = file.imageAccess(options); err != nil {
		return nil, err
	}
	return a.Node.Apply(ctx, merged)
}
