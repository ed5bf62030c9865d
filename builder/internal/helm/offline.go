package helm

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// A Lookup is a call of `lookup` that rendering made.
type Lookup struct {
	// Object is Kind/name, or a Kind for a list.
	Object string
	// Templates holds all templates that call `lookup`, since the engine does not say which one made this call.
	Templates []string
}

// emptyCluster answers every `lookup` with nothing, as `helm template` does, and records the request.
type emptyCluster struct {
	requests  []string
	functions *functions
}

// render renders a chart in which the functions are installed. Its errors quote templates as they were written.
func (e *emptyCluster) render(c *chart.Chart, values chartutil.Values) (map[string]string, error) {
	rendered, err := engine.RenderWithClientProvider(c, values, e)
	if err == nil || e.functions.err != nil {
		return rendered, e.functions.err
	}
	return nil, errors.New(rewrittenPattern.ReplaceAllString(err.Error(), ""))
}

var rewrittenPattern = regexp.MustCompile(`(?: \| )?call ` + regexp.QuoteMeta(lookupFunctions) + `\.(?:enterTpl |leaveTpl)?`)

func (e *emptyCluster) GetClientFor(apiVersion, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	return emptyResource{cluster: e, apiVersion: apiVersion, kind: kind}, false, nil
}

type emptyResource struct {
	// Helm calls only Get and List.
	dynamic.NamespaceableResourceInterface
	cluster          *emptyCluster
	apiVersion, kind string
}

func (r emptyResource) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	if r.apiVersion == functionsAPI {
		return &unstructured.Unstructured{Object: r.cluster.functions.replacements}, nil
	}
	r.cluster.requests = append(r.cluster.requests, r.kind+"/"+name)
	return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
}

func (r emptyResource) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	r.cluster.requests = append(r.cluster.requests, r.kind)
	return nil, apierrors.NewNotFound(schema.GroupResource{}, "")
}

func (e *emptyCluster) lookups(root *chart.Chart) []Lookup {
	if e.requests == nil {
		return nil
	}
	var templates []string
	eachChart(root, func(c *chart.Chart) {
		for _, file := range c.Templates {
			text := strings.ReplaceAll(string(file.Data), lookupFunctions, "(dict)")
			if strings.Contains(text, "lookup") && slices.ContainsFunc(functionCalls(text), isLookup) {
				templates = append(templates, strings.TrimPrefix(c.ChartFullPath()+"/"+file.Name, root.Name()+"/"))
			}
		}
	})
	slices.Sort(templates)
	slices.Sort(e.requests)
	var lookups []Lookup
	for _, object := range slices.Compact(e.requests) {
		lookups = append(lookups, Lookup{object, templates})
	}
	return lookups
}

func isLookup(call *parse.IdentifierNode) bool { return call.Ident == "lookup" }

// dropRemoteSchemas removes each values schema for which Helm would fetch something, and returns those references.
func dropRemoteSchemas(root *chart.Chart) []string {
	var dropped []string
	eachChart(root, func(c *chart.Chart) {
		var parsed any
		if json.Unmarshal(c.Schema, &parsed) != nil {
			return
		}
		if references := remoteReferences(parsed); references != nil {
			c.Schema, dropped = nil, append(dropped, slices.Min(references))
		}
	})
	slices.Sort(dropped)
	return dropped
}

func remoteReferences(schema any) []string {
	var found []string
	switch schema := schema.(type) {
	case []any:
		for _, item := range schema {
			found = append(found, remoteReferences(item)...)
		}
	case map[string]any:
		for key, value := range schema {
			address, isText := value.(string)
			switch {
			case !isText:
				found = append(found, remoteReferences(value)...)
			case slices.Contains([]string{"$ref", "$dynamicRef", "$recursiveRef"}, key) && !strings.HasPrefix(address, "#"),
				key == "$schema" && !isKnownDraft(address):
				found = append(found, address)
			}
		}
	}
	return found
}

// isKnownDraft reports whether Helm's validator has that meta-schema built in.
func isKnownDraft(address string) bool {
	_, draft, _ := strings.Cut(strings.TrimSuffix(address, "#"), "://json-schema.org/")
	known := []string{"schema", "draft-04/schema", "draft-06/schema", "draft-07/schema", "draft/2019-09/schema", "draft/2020-12/schema"}
	return slices.Contains(known, draft)
}
