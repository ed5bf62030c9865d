package plan

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

// Certificates holds, by object, the generated certificates that a site fills in.
type Certificates map[ID][]certificate

type certificate struct {
	path []string
	text string
}

// NewCertificates reads a release's generated certificates from the records among secrets.
func NewCertificates(b *bundle.Bundle, secrets []corev1.Secret) (Certificates, error) {
	all := Certificates{}
	for _, g := range b.Generated {
		record := slices.IndexFunc(secrets, func(s corev1.Secret) bool { return s.Namespace == g.Record.Namespace && s.Name == g.Record.Name })
		for _, c := range g.Certificates {
			if record < 0 || len(secrets[record].Data[c.Key]) == 0 {
				return nil, problem.BadInputf("the Secret %s is not among those given, or lacks the certificate for %s; "+
					"run `waybill secrets` for this release, with the earlier Secrets as --from", g.Record, c)
			}
			id := ID{Group: schema.FromAPIVersionAndKind(c.APIVersion, c.Kind).Group, Kind: c.Kind, Namespace: c.Namespace, Name: c.Name}
			all[id] = append(all[id], certificate{c.Path, string(secrets[record].Data[c.Key])})
		}
	}
	return all, nil
}

// Fill puts an object's certificates into it, and returns what it changed.
func (c Certificates) Fill(o *unstructured.Unstructured) (edits []Edit) {
	for _, certificate := range c[IDOf(o)] {
		last := len(certificate.path) - 1
		parent, ok := fieldAt(o.Object, certificate.path[:last]).(map[string]any)
		if !ok {
			continue // it is for a hook of the same name
		}
		parent[certificate.path[last]] = certificate.text
		edit := Edit{New: certificate.text}
		for _, step := range certificate.path {
			edit.Path += "/" + pointerEscaper.Replace(step)
		}
		edits = append(edits, edit)
	}
	return edits
}

// ReadCertificate returns the text that the cluster has in a certificate's field, if any.
func ReadCertificate(ctx context.Context, reader client.Reader, c bundle.GeneratedCertificate) (string, error) {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(schema.FromAPIVersionAndKind(c.APIVersion, c.Kind))
	err := reader.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: c.Name}, o)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return "", nil
	}
	text, _ := fieldAt(o.Object, c.Path).(string)
	return text, err
}

func fieldAt(value any, path []string) any {
	for _, step := range path {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		value = fields[step]
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(items) {
			value = items[i]
		}
	}
	return value
}
