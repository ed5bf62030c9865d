package secret

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/problem"
)

// A randomCall is one call of a random function while a chart renders.
type randomCall struct {
	function string
	// key is set only if the call generates a certificate.
	text, key part
	// isFixed is true if an existing Secret depends on the call's result, so that the result must not change.
	isFixed bool
}

// A part is one of a call's two results: its text, or its private key.
type part struct {
	standIn string
	// affects holds the indexes of the outputs that change when this part does.
	affects []int
	// value is empty until the site's value is restored or generated.
	value string
}

func (d *randomCall) affects() []int { return slices.Concat(d.text.affects, d.key.affects) }

// answer returns the call's result. It generates a real value if an output needs one and no existing Secret fixes it. Otherwise it
// returns the restored value, or the stand-in.
func (d *randomCall) answer(call helm.Call) (helm.Result, error) {
	if !d.isFixed && d.affects() != nil {
		made, err := helm.Real(call)
		d.text.value, d.key.value = made.Text, made.Key
		return made, err
	}
	return helm.Result{Text: cmp.Or(d.text.value, d.text.standIn), Key: cmp.Or(d.key.value, d.key.standIn)}, nil
}

// trace finds the outputs that each call affects. It renders the chart once for each part, with only that part's stand-in changed.
func (g *generator) trace(ctx context.Context) (calls []*randomCall, err error) {
	var standIns helm.StandIns
	g.template, err = g.read(standIns.Answer)
	if err != nil {
		return nil, fmt.Errorf("rendering its chart: %w", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, call := range standIns.Calls {
		d := &randomCall{function: call.Func, text: part{standIn: standIns.Results[i].Text}, key: part{standIn: standIns.Results[i].Key}}
		calls = append(calls, d)
		for _, p := range []*part{&d.text, &d.key} {
			if p.standIn == "" {
				continue
			}
			group.Go(func() error {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				other := helm.StandIns{Other: func(index int, key bool) bool { return index == i && key == (p == &d.key) }}
				texts, err := g.read(other.Answer)
				for j, text := range texts {
					if text != g.template[j] {
						p.affects = append(p.affects, j)
					}
				}
				return err
			})
		}
	}
	return calls, group.Wait()
}

// restore finds the result that a call had earlier, if an existing Secret depends on it. It looks in those Secrets, then in the record,
// and then in the certificate fields.
func (g *generator) restore(d *randomCall, calls []*randomCall, rec *record) {
	fixed := slices.DeleteFunc(d.affects(), func(i int) bool { return !g.isFixed(i) })
	d.isFixed = len(fixed) > 0
	if !d.isFixed {
		return
	}
	d.text.value, d.key.value = g.readBack(&d.text, calls, g.isFixed), g.readBack(&d.key, calls, g.isFixed)
	// The recorded key is valid only for the recorded certificate.
	if recorded := rec.take(d.function, g.names(fixed)); d.text.value == "" || d.text.value == recorded.Text {
		d.text.value, d.key.value = recorded.Text, cmp.Or(d.key.value, recorded.Key)
	}
	if d.text.value == "" {
		d.text.value = g.readBack(&d.text, calls, func(i int) bool { return g.live[i] != "" })
	}
}

// checkRestored returns an error if an output that must be generated depends on a value that could not be restored. That the value
// affects the output is not enough: a CA's lost key affects its certificate, but the certificate itself may have been restored.
func (g *generator) checkRestored(calls []*randomCall) error {
	for _, d := range calls {
		for _, p := range []*part{&d.text, &d.key} {
			if !d.isFixed || p.value != "" || !slices.ContainsFunc(p.affects, func(i int) bool { return !g.isFixed(i) }) {
				continue
			}
			before, err := g.read(restoredSource(calls, nil))
			after, otherErr := g.read(restoredSource(calls, p))
			if err := cmp.Or(err, otherErr); err != nil {
				return fmt.Errorf("rendering its chart: %w", err)
			}
			for i, o := range g.outputs {
				if !g.isFixed(i) && before[i] != after[i] {
					exists := g.outputs[d.affects()[slices.IndexFunc(d.affects(), g.isFixed)]]
					return problem.Refusedf("%s must agree with the key %s of the Secret %s, which exists, "+
						"and what they share cannot be read back from it; "+
						"supply the value yourself, or delete that Secret to have both generated again",
						g.describe(o), exists.Key, exists.SecretName)
				}
			}
		}
	}
	return nil
}

// restoredSource returns a source that answers with the restored values, and with stand-ins for the rest. If other is not nil, that part
// gets its second stand-in.
func restoredSource(calls []*randomCall, other *part) helm.Source {
	return inCallOrder(calls, func(i int, d *randomCall, call helm.Call) (helm.Result, error) {
		return helm.Result{
			Text: cmp.Or(d.text.value, call.StandIn(i, other == &d.text).Text),
			Key:  cmp.Or(d.key.value, call.StandIn(i, other == &d.key).Key),
		}, nil
	})
}

// inCallOrder returns a source that pairs each call of a rendering with the traced call in the same position.
func inCallOrder(calls []*randomCall, answer func(index int, d *randomCall, call helm.Call) (helm.Result, error)) helm.Source {
	next := 0
	return func(call helm.Call) (helm.Result, error) {
		if next >= len(calls) || calls[next].function != call.Func {
			return helm.Result{}, errors.New("the chart makes different random calls depending on their results")
		}
		next++
		return answer(next-1, calls[next-1], call)
	}
}

func (g *generator) describe(o output) string {
	for _, c := range g.Certificates {
		if !o.From.InSecret && c.Key == o.Key {
			return c.String()
		}
	}
	return "the key " + o.Key + " of the Secret " + o.SecretName.String()
}

func (g *generator) names(outputs []int) []string {
	names := make([]string, len(outputs))
	for i, output := range outputs {
		names[i] = g.outputs[output].String()
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// updateRecord records each result that a later run could not read back from the Secrets.
func (g *generator) updateRecord(calls []*randomCall, rec *record) {
	all := make([]int, len(g.outputs))
	for i := range all {
		all[i] = i
	}
	rec.forget(g.names(all))
	for _, d := range calls {
		isAlone := func(i int) bool { return slices.Contains(decodings(g.template[i]), d.text.standIn) }
		isDerived := func(i int) bool { return !containsDecoded(g.template[i], d.text.standIn) }
		isReadable := d.key.standIn == "" && slices.ContainsFunc(d.text.affects, isAlone) && !slices.ContainsFunc(d.text.affects, isDerived)
		if d.text.value != "" && !isReadable {
			rec.Calls = append(rec.Calls, recordedCall{d.function, g.names(d.affects()), helm.Result{Text: d.text.value, Key: d.key.value}})
		}
	}
}

// readBack returns a part's value from one of the selected outputs that contains it verbatim. It prefers an output that holds nothing
// else.
func (g *generator) readBack(p *part, calls []*randomCall, selected func(output int) bool) string {
	standIn, within := strings.TrimSpace(p.standIn), ""
	for _, i := range slices.DeleteFunc(slices.Clone(p.affects), func(i int) bool { return !selected(i) }) {
		templates, lives := decodings(g.template[i]), decodings(g.live[i])
		for depth := range min(len(templates), len(lives)) {
			switch template, live := templates[depth], lives[depth]; {
			case template == p.standIn:
				return live
			case within == "" && len(standIn) >= shortestUnique && strings.Contains(template, standIn):
				if found := match(template, live, standIn, standInsAt(i, calls)); found != "" {
					within = found + p.standIn[len(standIn):]
				}
			}
		}
	}
	return within
}

func standInsAt(output int, calls []*randomCall) []string {
	var standIns []string
	for _, d := range calls {
		for _, p := range []part{d.text, d.key} {
			if standIn := strings.TrimSpace(p.standIn); len(standIn) >= shortestUnique && slices.Contains(p.affects, output) {
				standIns = append(standIns, standIn)
			}
		}
	}
	return standIns
}

// match returns the text that live has where template has the wanted stand-in, provided that they differ only in their stand-ins.
func match(template, live, wanted string, standIns []string) string {
	const longestRepeat = 1000 // package regexp's limit
	var groups []string
	for _, standIn := range standIns {
		group := ".+?"
		if strings.HasPrefix(standIn, "-----BEGIN ") {
			group = "-----BEGIN .+?-----END [A-Z ]+-----"
		} else if len(standIns) > 1 && len(standIn) <= longestRepeat {
			// Adjacent stand-ins can be told apart only by their lengths.
			group = fmt.Sprintf(".{%d}", utf8.RuneCountInString(standIn))
		}
		if standIn == wanted {
			group = "(" + group + ")"
		}
		groups = append(groups, regexp.QuoteMeta(standIn), group)
	}
	pattern, err := regexp.Compile("(?s)^" + strings.NewReplacer(groups...).Replace(regexp.QuoteMeta(template)) + "$")
	if err != nil {
		return "" // the template is not text
	}
	if found := pattern.FindStringSubmatch(live); len(found) > 1 {
		return found[1]
	}
	return ""
}
