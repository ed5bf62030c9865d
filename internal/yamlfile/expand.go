package yamlfile

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/problem"
)

const (
	maxDepth = 100
	// Aliases may double the number of nodes in a file, and add maxAliasedNodes more.
	maxAliasedNodes = 100_000
)

func tooDeep(origin string) problem.Problem {
	return problem.Errorf(origin, "it nests deeper than the limit of %d levels", maxDepth).
		WithFix("flatten it, and check that no alias is used inside its own anchor")
}

type expander struct {
	file string
	// merge resolves the merge keys of a map.
	merge func(n *yaml.Node)
	// written and aliased count the nodes of the text, and those that aliases add.
	written, aliased int
	problems         problem.List
}

// expand resolves the aliases and merge keys in n. It works in place, but copies the nodes that it reaches through an alias.
func (e *expander) expand(n *yaml.Node, depth int, alias *yaml.Node) *yaml.Node {
	if e.problems != nil {
		return n
	}
	if depth > maxDepth {
		e.problems.Add(tooDeep(problem.At(e.file, n.Line)))
		return n
	}
	if n.Kind == yaml.AliasNode {
		return e.expand(n.Alias, depth+1, n)
	}
	if alias == nil {
		e.written++
	} else {
		const bytesPerNode = 256 // long text counts by its size
		e.aliased += 1 + len(n.Value)/bytesPerNode
		if e.aliased > maxAliasedNodes+e.written {
			e.problems.Add(problem.Errorf(problem.At(e.file, alias.Line),
				"its aliases expand past the limit of %d values", maxAliasedNodes).WithFix("use fewer nested aliases"))
			return n
		}
		clone := *n
		clone.Content = slices.Clone(n.Content)
		n = &clone
	}
	n.Anchor = ""
	for i, child := range n.Content {
		n.Content[i] = e.expand(child, depth+1, alias)
	}
	if n.Kind == yaml.MappingNode && e.problems == nil {
		e.merge(n)
	}
	return n
}

// inlineMerges replaces each `<<` key with the entries that the map does not set itself.
func inlineMerges(n *yaml.Node) {
	if !slices.ContainsFunc(n.Content, func(key *yaml.Node) bool { return key.Tag == "!!merge" }) {
		return
	}
	var own, sources []*yaml.Node
	has := map[string]bool{}
	for key, value := range Entries(n) {
		switch {
		case key.Tag == "!!merge" && value.Kind == yaml.MappingNode:
			sources = append(sources, value)
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			own, has[key.Value] = append(own, key, value), true
		}
	}
	for _, source := range sources {
		for key, value := range Entries(source) {
			if !has[key.Value] {
				own, has[key.Value] = append(own, key, value), true
			}
		}
	}
	n.Content = own
}

// keepLastValues replaces each `<<` key with its entries, and then keeps only the last value of each key.
func keepLastValues(n *yaml.Node) {
	entries := make([]*yaml.Node, 0, len(n.Content))
	indexes := map[string]int{}
	set := func(key, value *yaml.Node) {
		if i, repeated := indexes[key.Value]; repeated {
			entries[i], entries[i+1] = key, value
			return
		}
		indexes[key.Value] = len(entries)
		entries = append(entries, key, value)
	}
	for key, value := range Entries(n) {
		if key.Tag != "!!merge" || value.Kind == yaml.ScalarNode {
			set(key, value)
			continue
		}
		// The first map of a list wins.
		for _, source := range slices.Backward(slices.Concat(Items(value), []*yaml.Node{value})) {
			for key, value := range Entries(source) {
				set(key, value)
			}
		}
	}
	n.Content = entries
}
