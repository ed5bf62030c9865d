package secret

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/problem"
)

// A draw is one call of a random function while a chart renders.
type draw struct {
	function string
	// key is used only by a certificate.
	text, key part
	// isFixed says that a Secret which exists depends on the draw, so it cannot be made anew.
	isFixed bool
}

// A part is a draw's text, or its private key.
type part struct {
	standIn string
	// reaches holds the indexes of the outputs that change with it.
	reaches []int
	// value is empty until the site's value is recalled or made.
	value string
}

func (d *draw) reaches() []int { return slices.Concat(d.text.reaches, d.key.reaches) }

// answer makes the draw if an output needs it and no Secret fixes it. A stand-in fills in for what nothing needs.
func (d *draw) answer(call helm.Call) (helm.Result, error) {
	if !d.isFixed && d.reaches() != nil {
		made, err := helm.Real(call)
		d.text.value, d.key.value = made.Text, made.Key
		return made, err
	}
	return helm.Result{Text: cmp.Or(d.text.value, d.text.standIn), Key: cmp.Or(d.key.value, d.key.standIn)}, nil
}

// trace finds the outputs that each draw reaches, by rendering with another stand-in for one part at a time.
func (g *generator) trace(ctx context.Context) (draws []*draw, err error) {
	var standIns helm.StandIns
	if g.template, err = g.read(standIns.Answer); err != nil {
		return nil, fmt.Errorf("rendering its chart: %w", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, call := range standIns.Calls {
		d := &draw{function: call.Func, text: part{standIn: standIns.Results[i].Text}, key: part{standIn: standIns.Results[i].Key}}
		draws = append(draws, d)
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
						p.reaches = append(p.reaches, j)
					}
				}
				return err
			})
		}
	}
	return draws, group.Wait()
}

// recall finds the value that a draw had, if a Secret that exists depends on it: in
// those Secrets, else in the record, else in a certificate field that holds it.
func (g *generator) recall(d *draw, draws []*draw, rec *record) {
	fixed := slices.DeleteFunc(d.reaches(), func(i int) bool { return !g.isFixed(i) })
	d.isFixed = len(fixed) > 0
	if !d.isFixed {
		return
	}
	d.text.value, d.key.value = g.readBack(&d.text, draws, g.isFixed), g.readBack(&d.key, draws, g.isFixed)
	// The recorded key belongs to the recorded certificate alone.
	if recorded := rec.take(d.function, g.names(fixed)); d.text.value == "" || d.text.value == recorded.Text {
		d.text.value, d.key.value = recorded.Text, cmp.Or(d.key.value, recorded.Key)
	}
	if d.text.value == "" {
		d.text.value = g.readBack(&d.text, draws, func(i int) bool { return g.live[i] != "" })
	}
}

// checkLost refuses to go on if an output that is to be made depends on a value that could not be recalled.
// Reaching it is not enough: an authority's lost key reaches its certificate, which may be recalled all the same.
func (g *generator) checkLost(draws []*draw) error {
	for _, d := range draws {
		for _, p := range []*part{&d.text, &d.key} {
			if !d.isFixed || p.value != "" || !slices.ContainsFunc(p.reaches, func(i int) bool { return !g.isFixed(i) }) {
				continue
			}
			before, err := g.read(recalled(draws, nil))
			after, otherErr := g.read(recalled(draws, p))
			if err := cmp.Or(err, otherErr); err != nil {
				return fmt.Errorf("rendering its chart: %w", err)
			}
			for i, o := range g.outputs {
				if !g.isFixed(i) && before[i] != after[i] {
					exists := g.outputs[d.reaches()[slices.IndexFunc(d.reaches(), g.isFixed)]]
					return problem.Refusedf("%s must agree with the key %s of the Secret %s, which exists, and what they share cannot be read back "+
						"from it; supply the value yourself, or delete that Secret to have both made anew", g.describe(o), exists.Key, exists.secret())
				}
			}
		}
	}
	return nil
}

// recalled returns a source of the recalled values, with stand-ins for the rest, and the second stand-in for one part.
func recalled(draws []*draw, other *part) helm.Source {
	return inTurn(draws, func(i int, d *draw, call helm.Call) (helm.Result, error) {
		return helm.Result{
			Text: cmp.Or(d.text.value, call.StandIn(i, other == &d.text).Text),
			Key:  cmp.Or(d.key.value, call.StandIn(i, other == &d.key).Key),
		}, nil
	})
}

// inTurn returns a source that pairs each call with its draw.
func inTurn(draws []*draw, answer func(index int, d *draw, call helm.Call) (helm.Result, error)) helm.Source {
	next := 0
	return func(call helm.Call) (helm.Result, error) {
		if next >= len(draws) || draws[next].function != call.Func {
			return helm.Result{}, errors.New("which random functions the chart calls depends on their results")
		}
		next++
		return answer(next-1, draws[next-1], call)
	}
}

func (g *generator) describe(o output) string {
	for _, c := range g.Certificates {
		if !o.From.InSecret && c.Key == o.Key {
			return c.String()
		}
	}
	return "the key " + o.Key + " of the Secret " + o.secret().String()
}

func (g *generator) names(outputs []int) []string {
	names := make([]string, len(outputs))
	for i, output := range outputs {
		names[i] = g.outputs[output].String()
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// remember records each draw that a later run could not read back from the Secrets.
func (g *generator) remember(draws []*draw, rec *record) {
	all := make([]int, len(g.outputs))
	for i := range all {
		all[i] = i
	}
	rec.forget(g.names(all))
	for _, d := range draws {
		isAlone := func(i int) bool { return slices.Contains(decodings(g.template[i]), d.text.standIn) }
		isDerived := func(i int) bool { return !holds(g.template[i], d.text.standIn) }
		isReadable := d.key.standIn == "" && slices.ContainsFunc(d.text.reaches, isAlone) && !slices.ContainsFunc(d.text.reaches, isDerived)
		if d.text.value != "" && !isReadable {
			rec.Draws = append(rec.Draws, recordedDraw{d.function, g.names(d.reaches()), helm.Result{Text: d.text.value, Key: d.key.value}})
		}
	}
}
