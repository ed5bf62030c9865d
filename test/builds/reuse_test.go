package builds_test

import (
	"context"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/builder"
)

// movedSource answers every image with the digest that it points to at the time.
type movedSource struct {
	chartSource
	digest *string
}

func (s movedSource) ResolveImage(context.Context, string) (string, map[string]string, error) {
	return *s.digest, map[string]string{"linux/amd64": *s.digest}, nil
}

func TestAReusedBuilderAsksAgain(t *testing.T) {
	in := []builder.Input{input(t, files{
		"release.yaml": bare + "images: [r.example.com/app:1]\ncomponents: [{chart: 'oci://r.example.com/one', version: ^1}]\n",
	})}
	source := movedSource{chartSource{charts: map[string][]byte{}}, new(string)}
	b := builder.New(builder.Options{Source: source})
	for _, n := range []string{"1", "2"} {
		*source.digest = "sha256:" + strings.Repeat(n, 64)
		source.charts["oci://r.example.com/one ^1"] = chartArchive(t, "one", "1."+n+".0", "a")
		result, err := b.Lock(t.Context(), in, builder.LockOptions{Update: true})
		write(t, result, err)
		wantMatch(t, string(result.Files[lockOf(in[0])]), *source.digest, `resolved: 1\.`+n)
	}
}
