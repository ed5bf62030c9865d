package secret

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/internal/problem"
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
func (g *generator) recall(d *draw, draws []*draw, rec *record) error {
	fixed := slices.DeleteFunc(d.reaches(), func(i int) bool { return !g.isFixed(i) })
	if d.isFixed = len(fixed) > 0; !d.isFixed {
		return nil
	}
	d.text.value, d.key.value = g.readBack(&d.text, draws, g.isFixed), g.readBack(&d.key, draws, g.isFixed)
	// The recorded key belongs to the recorded certificate alone.
	if recorded := rec.take(d.function, g.names(fixed)); d.text.value == "" || d.text.value == recorded.Text {
		d.text.value, d.key.value = recorded.Text, cmp.Or(d.key.value, recorded.Key)
	}
	if d.text.value == "" {
		d.text.value = g.readBack(&d.text, draws, func(i int) bool { return g.live[i] != "" })
	}
	for _, p := range []part{d.text, d.key} {
		if i := slices.IndexFunc(p.reaches, func(i int) bool { return !g.isFixed(i) }); i >= 0 && p.value == "" {
			exists := g.outputs[fixed[0]]
			return problem.Refusedf("%s must agree with the key %s of the Secret %s, which exists, and what they share cannot be read back from it; "+
				"supply it yourself, or delete that Secret to have both made anew", g.describe(g.outputs[p.reaches[i]]), exists.Key, exists.secret())
		}
	}
	return nil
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

// readBack returns a part's value from one of the selected outputs that holds it as it is: alone, or else within other text.
func (g *generator) readBack(p *part, draws []*draw, selected func(output int) bool) string {
	standIn, within := strings.TrimSpace(p.standIn), ""
	for _, i := range slices.DeleteFunc(slices.Clone(p.reaches), func(i int) bool { return !selected(i) }) {
		templates, lives := decodings(g.template[i]), decodings(g.live[i])
		for depth := range min(len(templates), len(lives)) {
			switch template, live := templates[depth], lives[depth]; {
			case template == p.standIn:
				return live
			case within == "" && len(standIn) >= shortestUnique && strings.Contains(template, standIn):
				if found := match(template, live, standIn, standInsAt(i, draws)); found != "" {
					within = found + p.standIn[len(standIn):]
				}
			}
		}
	}
	return within
}

func standInsAt(output int, draws []*draw) []string {
	var standIns []string
	for _, d := range draws {
		for _, p := range []part{d.text, d.key} {
			if standIn := strings.TrimSpace(p.standIn); len(standIn) >= shortestUnique && slices.Contains(p.reaches, output) {
				standIns = append(standIns, standIn)
			}
		}
	}
	return standIns
}

// match returns what live has where template has the wanted stand-in, if they are alike but for the stand-ins.
func match(template, live, wanted string, standIns []string) string {
	const longestRepeat = 1000 // package regexp's limit
	var groups []string
	for _, standIn := range standIns {
		group := ".+?"
		if strings.HasPrefix(standIn, "-----BEGIN ") {
			group = "-----BEGIN .+?-----END [A-Z ]+-----"
		} else if len(standIns) > 1 && len(standIn) <= longestRepeat {
			// Only their lengths tell neighbours apart.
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
