package importer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

// terraformReader reads the OpenStack provider's resources. It evaluates nothing.
type terraformReader struct {
	file, text string
	locals     map[string]hclsyntax.Expression
	// visits limits the work that locals can cause by referring to each other.
	visits   int
	problems problem.List
}

func readTerraform(file, text string) (templateList, problem.List) {
	if nesting(text, "-+!?%*") > maxDepth {
		return nil, problem.List{tooDeep(problem.At(file, 1))}
	}
	if hasLongNumber(text) {
		return nil, problem.List{problem.Errorf(file, "a number in it is longer than the limit of %d digits", maxDigits).
			WithFix("check that this is the right file")}
	}
	text += "\n"
	parsed, diagnostics := hclsyntax.ParseConfig([]byte(text), file, hcl.InitialPos)
	if straight := straightQuotes(text); diagnostics.HasErrors() && straight != text {
		return readTerraform(file, straight)
	}
	for _, d := range diagnostics {
		if d.Severity == hcl.DiagError {
			// The detail may quote the text, which may be a password.
			line := cmp.Or(d.Subject, &hcl.Range{Start: hcl.InitialPos}).Start.Line
			return nil, problem.List{problem.Errorf(problem.At(file, line), "not valid Terraform: %s", strings.ToLower(d.Summary)).
				WithFix("correct it; `terraform validate` says more")}
		}
	}
	r := &terraformReader{file: file, text: text, locals: map[string]hclsyntax.Expression{}}
	templates := r.templates(parsed.Body.(*hclsyntax.Body))
	return templates, r.problems
}

// maxDigits bounds a number, which takes quadratic time to parse.
const maxDigits = 10_000

func hasLongNumber(text string) bool {
	for digits := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < '0' || r > '9' }) {
		if len(digits) > maxDigits {
			return true
		}
	}
	return false
}

func (r *terraformReader) templates(body *hclsyntax.Body) templateList {
	var resources templateList
	for _, block := range body.Blocks {
		if block.Type == "locals" {
			for name, attribute := range block.Body.Attributes {
				r.locals[name] = attribute.Expr
			}
		}
	}
	for _, block := range body.Blocks {
		if block.Type == "resource" && len(block.Labels) == 2 && strings.HasPrefix(block.Labels[0], "openstack_containerinfra_") {
			resources = append(resources, r.resource(block.Body, block.Labels[1]))
		}
	}
	if resources != nil {
		return resources
	}
	// With no resource, the labels may be a module's argument, a variable's default, a local, or in a .tfvars file.
	others := r.variables(body)
	for _, block := range body.Blocks {
		value := block.Body.Attributes["default"]
		if block.Type == "variable" && len(block.Labels) == 1 && value != nil && holdsLabels(block.Labels[0]) {
			others = append(others, r.variable(block.Labels[0], value))
		} else if block.Type == "module" || block.Type == "locals" {
			others = append(others, r.variables(block.Body)...)
		}
	}
	return others
}

func (r *terraformReader) variables(body *hclsyntax.Body) templateList {
	if body.Attributes["labels"] != nil {
		return templateList{r.resource(body, "")}
	}
	var templates templateList
	for _, attribute := range inOrder(body) {
		if holdsLabels(attribute.Name) {
			templates = append(templates, r.variable(attribute.Name, attribute))
		}
	}
	return templates
}

func (r *terraformReader) variable(name string, value *hclsyntax.Attribute) *template {
	return &template{name: name, origin: r.at(value), entries: r.labels(value.Expr)}
}

func (r *terraformReader) resource(body *hclsyntax.Body, address string) *template {
	t := &template{origin: r.at(body), address: address}
	for _, attribute := range inOrder(body) {
		if label.Key(attribute.Name) == "labels" {
			t.entries = append(t.entries, r.labels(attribute.Expr)...)
			continue
		}
		s := r.setting(attribute.Name, attribute.Expr)
		if parts := strings.Split(s.Value, "."); attribute.Name == "cluster_template_id" && len(parts) == 3 {
			s.Value = parts[1]
		}
		t.addField(s)
	}
	// Before Terraform 0.12, a map could be written as a block.
	for _, block := range body.Blocks {
		if block.Type == "labels" {
			for _, attribute := range inOrder(block.Body) {
				t.add(entry{Setting: r.setting(attribute.Name, attribute.Expr), literal: true})
			}
		}
	}
	return t
}

func inOrder(body *hclsyntax.Body) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte
	})
}

// labels reads a map, a local that is one, or a merge of them.
func (r *terraformReader) labels(expression hclsyntax.Expression) []entry {
	r.visits++
	if r.visits > 10*maxTemplates {
		r.problems = problem.List{tooDeep(r.at(expression))}
		return nil
	}
	switch e := unwrap(expression).(type) {
	case *hclsyntax.ObjectConsExpr:
		return r.items(e)
	case *hclsyntax.LiteralValueExpr:
		if e.Val.IsNull() {
			return nil
		}
	case *hclsyntax.ScopeTraversalExpr:
		if name, ok := strings.CutPrefix(r.source(e), "local."); ok && r.locals[name] != nil {
			return r.labels(r.locals[name])
		}
	case *hclsyntax.FunctionCallExpr:
		if (e.Name == "merge" || e.Name == "tomap") && !e.ExpandFinal {
			var entries []entry
			for _, argument := range e.Args {
				entries = mergeEntries(entries, r.labels(argument))
			}
			return entries
		}
	}
	r.problems.Add(problem.Errorf(r.at(expression), "labels come from %s, a Terraform expression, and Waybill runs none",
		r.excerpt(expression)).
		WithFix("write the map out, or give the output of `terraform show -json` or of `openstack coe cluster template show`"))
	return nil
}

// mergeEntries is Terraform's merge: later wins.
func mergeEntries(entries, later []entry) []entry {
	replaced := map[string]bool{}
	for _, e := range later {
		replaced[e.Name] = true
	}
	return append(slices.DeleteFunc(entries, func(e entry) bool { return replaced[e.Name] }), later...)
}

func (r *terraformReader) items(object *hclsyntax.ObjectConsExpr) []entry {
	var entries []entry
	r.visits += len(object.Items) / 10
	for _, item := range object.Items {
		name, ok := hcl.ExprAsKeyword(item.KeyExpr), true
		if key, isKey := item.KeyExpr.(*hclsyntax.ObjectConsKeyExpr); name == "" && isKey {
			name, ok = r.literal(key.Wrapped)
		}
		if !ok {
			r.problems.Add(problem.Errorf(r.at(item.KeyExpr), "the name %s is a Terraform expression", r.excerpt(item.KeyExpr)).
				WithFix("write the name out"))
			continue
		}
		entries = append(entries, entry{Setting: r.setting(name, item.ValueExpr), literal: true})
	}
	return entries
}

func (r *terraformReader) setting(name string, expression hclsyntax.Expression) label.Setting {
	s := label.Setting{Name: name, Origin: r.at(expression), Unset: r.source(expression) == "null"}
	var ok bool
	s.Value, ok = r.literal(expression)
	if !ok {
		s.Value = r.excerpt(unwrap(expression))
		s.Err = label.Unfilled(s.Value, "a Terraform expression")
	}
	return s
}

// literal returns the text of a string, number or boolean. A number stays as written: 1.30 is not 1.3.
func (r *terraformReader) literal(expression hclsyntax.Expression) (string, bool) {
	switch e := unwrap(expression).(type) {
	case *hclsyntax.LiteralValueExpr:
		if e.Val.Type() == cty.String && e.Val.IsKnown() && !e.Val.IsNull() {
			return e.Val.AsString(), true
		}
		return r.source(e), true
	case *hclsyntax.TemplateExpr:
		var text strings.Builder
		for _, part := range e.Parts {
			value, ok := r.literal(part)
			if !ok {
				return "", false
			}
			text.WriteString(value)
		}
		return text.String(), true
	case *hclsyntax.ScopeTraversalExpr:
		// Terraform does not accept Python's True and False, but they can mean nothing else.
		word := r.source(e)
		return word, strings.EqualFold(word, "true") || strings.EqualFold(word, "false")
	}
	return "", false
}

// unwrap takes off brackets, and the "${…}" of Terraform 0.11.
func unwrap(expression hclsyntax.Expression) hclsyntax.Expression {
	switch e := expression.(type) {
	case *hclsyntax.ParenthesesExpr:
		return unwrap(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return unwrap(e.Wrapped)
	}
	return expression
}

func (r *terraformReader) source(n hclsyntax.Node) string {
	end := min(n.Range().End.Byte, len(r.text))
	return r.text[min(n.Range().Start.Byte, end):end]
}

// excerpt names an expression without its arguments, among which may be a password.
func (r *terraformReader) excerpt(n hclsyntax.Node) string {
	text := r.source(n)
	if _, isString := n.(*hclsyntax.TemplateExpr); !isString {
		if i := strings.IndexAny(text, `"{`); i >= 0 {
			text = text[:i] + "…"
		}
	}
	return label.Excerpt(text)
}

func (r *terraformReader) at(n hclsyntax.Node) string {
	return problem.At(r.file, n.Range().Start.Line)
}
