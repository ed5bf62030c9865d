package secret

import (
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/internal/credential"
	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// A Finding is a field that may be a secret.
type Finding struct {
	// Field is a path, written with dots. What says what it holds, as in "a private key".
	Field, What string
	// Text is the field's key and value. It identifies the finding even after an overlay renames the object.
	Text string
	// MayBeDefault is true if the value is not secret when it is the chart's own default, which anyone with the chart can read.
	MayBeDefault bool
	// IsPassword is true if the key's name suggests a credential.
	IsPassword bool
}

// Scan returns an object's fields that hold a Secret's data or a credential.
func Scan(o *object.Object) []Finding {
	if o.IsCRD() {
		return nil
	}
	var findings []Finding
	isSecret, isConfigMap := o.IsSecret(), o.Kind() == "ConfigMap"
	for path, n := range object.Scalars(o.Node) {
		if n.Value == "" || yamlfile.IsNull(n) || IsMarker(n.Value) {
			continue
		}
		key := path[len(path)-1]
		f := Finding{What: credential.Find(n.Value)}
		switch {
		case isSecret && isData(path) && slices.ContainsFunc(decodings(n.Value), credential.HasPrivateKey):
			f.What = "a private key"
		case isSecret && isData(path):
			f = Finding{What: "data", MayBeDefault: true, IsPassword: credential.IsName(key)}
		case f.What != "":
		case isConfigMap && isData(path) && credential.IsPassword(key, n.Value),
			key == "value" && slices.Contains(path, "env") && credential.IsPassword(keyOf(o.Node, path), n.Value),
			credential.IsPassword(flagBefore(o.Node, path), n.Value),
			credential.HasNamed(n.Value):
			f = Finding{What: "a password or a token", MayBeDefault: true}
		default:
			continue
		}
		f.Field, f.Text = strings.Join(path, "."), keyOf(o.Node, path)+"="+n.Value
		findings = append(findings, f)
	}
	return findings
}
