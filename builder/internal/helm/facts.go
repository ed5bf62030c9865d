package helm

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"text/template"
	"text/template/parse"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/waybill-dev/waybill/internal/placeholder"
	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// Facts holds a value for each site fact, by its name: a string, an int64 or a bool.
type Facts map[string]any

// fill returns a copy of a chart's value, unescaped and with the facts in place of their placeholders.
func (f Facts) fill(value any) any {
	switch value := value.(type) {
	case string:
		if !placeholder.In(value) {
			return value
		}
		switch typed := f[placeholder.Whole(value)].(type) {
		case int64:
			return float64(typed) // as Helm reads a number from a values file
		case bool:
			return typed
		}
		return f.fillText(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = f.fill(item)
		}
		return items
	case chartutil.Values:
		return f.fill(map[string]any(value))
	case map[string]any:
		entries := make(map[string]any, len(value))
		for key, item := range value {
			entries[f.fillText(key)] = f.fill(item)
		}
		return entries
	}
	return value
}

func (f Facts) fillText(text string) string {
	if !placeholder.In(text) {
		return text
	}
	parts, err := placeholder.Parse(text)
	if err != nil {
		return unescape(text)
	}
	var out strings.Builder
	for _, p := range parts {
		value, isKnown := f[p.Name]
		filled, err := placeholder.Apply(fmt.Sprint(value), p.Filters...)
		if !isKnown || err != nil {
			filled = unescape(p.String())
		}
		out.WriteString(filled)
	}
	return out.String()
}

// fillValues fills a chart's default values, and returns the user's values filled.
func (f Facts) fillValues(root *chart.Chart, values map[string]any) map[string]any {
	if f == nil {
		return values
	}
	eachChart(root, func(c *chart.Chart) {
		if slices.ContainsFunc(c.Raw, func(file *chart.File) bool { return file.Name == valuesFile && placeholder.In(string(file.Data)) }) {
			c.Values = f.fill(c.Values).(map[string]any)
		}
	})
	return f.fill(values).(map[string]any)
}

// Placeholders returns the keys and values that hold a placeholder, among the layers and the chart's default values.
func (f Files) Placeholders(layers []*yaml.Node) (texts []string) {
	for key, value := range f.entries(layers) {
		for _, n := range []*yaml.Node{key, value} {
			if placeholder.In(n.Value) {
				texts = append(texts, n.Value)
			}
		}
	}
	return texts
}

// entries yields the entries of the layers, and of each values.yaml that has a placeholder, at any depth. A list is its items' key.
func (f Files) entries(layers []*yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		waiting := slices.Clone(layers)
		for _, name := range slices.Sorted(maps.Keys(f)) {
			if InnermostName(name) == valuesFile && placeholder.In(string(f[name])) {
				documents, _ := yamlfile.ParseAsKubernetes(name, string(f[name])) // rendering reports it
				waiting = append(waiting, documents...)
			}
		}
		for len(waiting) > 0 {
			n := waiting[0]
			waiting = append(waiting[1:], n.Content...)
			for i, child := range n.Content {
				key, isValue := n, n.Kind != yaml.MappingNode
				if !isValue && i%2 == 1 {
					key, isValue = n.Content[i-1], true
				}
				if isValue && !yield(key, child) {
					return
				}
			}
		}
	}
}

// A Test is a template's call of a function that compares or searches text, such as eq or trimSuffix, or that computes a number
// which may be compared later.
type Test struct {
	Func string
	// Args holds each argument as text. A list or a map adds its items or its keys.
	Args []string
	// IsSearch is set if the function looks for its first argument within a later one. Otherwise it compares whole arguments.
	IsSearch bool
	// IsComputation is set for len and for arithmetic, which have a Result.
	IsComputation bool
	Result        int64
}

// maxLoop cuts short a loop over a fact whose trial value is the greatest integer.
const maxLoop = 1000

// watch adds the functions that a rendering with facts needs.
func (f *functions) watch(request Request, out *Output) {
	if len(request.Facts) == 0 {
		return
	}
	if request.Cache != nil {
		f.calls = func(text string) []*parse.IdentifierNode {
			once, _ := request.Cache.calls.LoadOrStore(text, sync.OnceValue(func() []*parse.IdentifierNode { return functionCalls(text) }))
			return once.(func() []*parse.IdentifierNode)()
		}
	}
	if request.IsTrial {
		f.limitLoops()
	}
	if request.WatchTests {
		f.watchTests(out)
	}
	out.Sums = map[string]string{}
	f.replace("sha256sum", func(text string) string {
		sum := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
		out.Sums[sum] = text
		return sum
	})
}

// limitLoops keeps a trial value from using up the memory.
func (f *functions) limitLoops() {
	untilStep := f.sprig["untilStep"].(func(start, stop, step int) []int)
	f.replace("until", func(count int) []int { return f.sprig["until"].(func(int) []int)(limited(0, count)) })
	f.replace("untilStep", func(start, stop, step int) []int { return untilStep(start, limited(start, stop), step) })
	f.replace("seq", func(numbers ...int) string {
		if last := len(numbers) - 1; last >= 0 {
			numbers[last] = limited(0, numbers[last])
		}
		return f.sprig["seq"].(func(...int) string)(numbers...)
	})
}

// limited returns the end of a loop. Only one that is far longer than any real chart's is cut short.
func limited(start, stop int) int {
	if max(stop-start, start-stop) > maxLoop*maxLoop {
		return start + maxLoop
	}
	return stop
}

// watchTests adds functions that record their arguments, and then call the function of the same name.
func (f *functions) watchTests(out *Output) {
	originals := template.New("").Funcs(f.sprig)
	comparisons := []string{
		"eq", "ne", "lt", "le", "gt", "ge", "deepEqual", "has", "mustHas", "without", "mustWithout",
		"hasKey", "get", "index", "dig", "pluck",
	}
	searches := []string{
		"contains", "hasPrefix", "hasSuffix", "trimPrefix", "trimSuffix", "trimAll", "replace",
		"split", "splitn", "splitList", "semverCompare",
	}
	for _, name := range []string{"Match", "Find", "FindAll", "ReplaceAll", "ReplaceAllLiteral", "Split"} {
		searches = append(searches, "regex"+name, "mustRegex"+name)
	}
	computations := []string{"len", "add", "add1", "sub", "mul", "div", "mod"}
	for _, name := range slices.Concat(comparisons, searches, computations) {
		isSearch, isComputation := slices.Contains(searches, name), slices.Contains(computations, name)
		f.replace(name, func(args ...any) (result any, err error) {
			// Only a template can call eq and its like, and it converts any function's arguments as the chart's own call would.
			action := name
			for i := range args {
				action += fmt.Sprintf(" (index .Args %d)", i)
			}
			caller := originals.Lookup(action)
			if caller == nil {
				caller = template.Must(originals.New(action).Parse("{{ call .Keep (" + action + ") }}"))
			}
			keep := func(value any) string {
				result = value
				return ""
			}
			err = caller.Execute(new(strings.Builder), map[string]any{"Args": args, "Keep": keep})
			test := Test{Func: name, Args: textsOf(args), IsSearch: isSearch, IsComputation: isComputation}
			if isComputation && err == nil {
				test.Result = reflect.ValueOf(result).Int()
			}
			out.Tests = append(out.Tests, test)
			return result, err
		})
	}
}

func textsOf(args []any) (texts []string) {
	for _, arg := range args {
		switch arg := arg.(type) {
		case []any:
			texts = append(texts, textsOf(arg)...)
		case []string:
			texts = append(texts, arg...)
		case map[string]any:
			texts = append(texts, slices.Sorted(maps.Keys(arg))...)
		case string, int, int64, float64:
			texts = append(texts, fmt.Sprint(arg))
		}
	}
	return texts
}

func (f *functions) replace(name string, function any) {
	f.replacements[name], f.replaced = function, append(f.replaced, name)
}
