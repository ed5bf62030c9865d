package chartpack

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// certificateMark holds a generated certificate's place in the YAML until its template replaces it.
const certificateMark = "waybill-certificate-6b1f0c52/"

var certificatePattern = regexp.MustCompile(`(?m)^([ -]*)(.+): ` + certificateMark + `(.+)/(.+)/(.+)\n`)

// markCertificates returns the objects with a mark in each field that a generated certificate fills.
func markCertificates(objects []*object.Object, generated []bundle.Generated) []*object.Object {
	marked := make([]*object.Object, len(objects))
	for i, o := range objects {
		for _, g := range generated {
			for _, c := range g.Certificates {
				// Helm does not render crds/.
				sameType := o.Kind() == c.Kind && o.APIVersion() == c.APIVersion
				if !o.IsCRD() && sameType && o.Namespace() == c.Namespace && o.Name() == c.Name {
					o = &object.Object{Node: yamlfile.Clone(o.Node), Component: o.Component, Origin: o.Origin}
					last := len(c.Path) - 1
					if parent := object.At(o.Node, c.Path[:last]); parent != nil {
						yamlfile.Set(parent, yamlfile.NewText(certificateMark+g.Record.String()+"/"+c.Key), c.Path[last])
					}
				}
			}
		}
		marked[i] = o
	}
	return marked
}

// fromRecord reads a certificate from the site's record. With no cluster, as in `helm template`, it leaves the field out.
const fromRecord = `{{ with dig "data" %[3]q "" (lookup "v1" "Secret" %[1]q %[2]q) }}%[4]s: {{ b64dec . | toJson }}
{{ else }}{{ if lookup "v1" "Namespace" "" %[1]q }}{{ fail "the Secret %[1]s/%[2]s lacks %[3]s; make it with ` +
	"`waybill secrets`" + `" }}{{ end }}{{ end }}`

// lookUpCertificates replaces each mark in a template.
func lookUpCertificates(template []byte) []byte {
	return certificatePattern.ReplaceAllFunc(template, func(line []byte) []byte {
		m := certificatePattern.FindStringSubmatch(string(line))
		var text []byte
		// The field may be left out, so a list's dash gets a line of its own.
		if dashes := strings.TrimRight(m[1], " "); dashes != "" {
			text = append(text, dashes+"\n"...)
		}
		return fmt.Appendf(text, fromRecord, m[3], m[4], m[5], strings.Repeat(" ", len(m[1]))+m[2])
	})
}
