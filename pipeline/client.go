package pipeline

import (
	"strings"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/registry"
)

// A Client runs workflows. The zero value is ready to use: it reaches registries with the user's Docker credentials,
// checks no signature and reports nothing.
type Client struct {
	// Registry says how registries are reached.
	Registry registry.Options
	// Trust says who must have signed the releases that a workflow reads.
	Trust Trust
	// Observe receives the warnings and the progress of every workflow.
	Observe event.Observer
}

func (c Client) registryClient() (*registry.Client, error) {
	options := c.Registry
	options.Observe = c.Observe
	return registry.New(options)
}

// repositoryUnder returns the repository of a bundle that was mirrored to a prefix. The prefix may already end in the bundle's name.
func repositoryUnder(prefix string, b *bundle.Bundle) string {
	prefix = strings.TrimSuffix(strings.TrimRight(strings.TrimPrefix(prefix, "oci://"), "/"), "/"+b.Repository())
	return "oci://" + prefix + "/" + b.Repository()
}

// repositoryOf returns a location in a registry without its tag or digest. It returns "" for a folder or an archive.
func repositoryOf(location string) string {
	address, ok := strings.CutPrefix(location, "oci://")
	if !ok {
		return ""
	}
	host, path, _ := strings.Cut(address, "/")
	if i := strings.IndexAny(path, ":@"); i >= 0 {
		path = path[:i]
	}
	return "oci://" + host + "/" + strings.TrimRight(path, "/")
}
