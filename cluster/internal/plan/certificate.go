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

// Certificates holds the generated certificates that a site writes into objects, such as a webhook's caBundle.
type Certificates map[ID][]certificate

type certificate struct {
	path []string
	text string
}

// NewCertificates reads a release's generated certificates from secrets, which must include the Secrets that record them.
func NewCertificates(b *bundle.Bundle, secrets []corev1.Secret) (Certificates, error) {
	all := Certificates{}
	for _, g := range b.Generated {
		record := slices.IndexFunc(secrets, func(s corev1.Secret) bool {
			return s.Namespace == g.Record.Namespace && s.Name == g.Record.Name
		})
		for _, c := range g.Certificates {
			if record < 0 || len(secrets[record].Data[c.Key]) == 0 {
				return nil, problem.WithHints(
					problem.BadInputf("the Secret %s is not among those given, or lacks the certificate for %s", g.Record, c),
					problem.Hint{To: "add it to the earlier Secrets", Use: "Secrets.From", Value: "FILE"})
			}
			id := ID{Group: schema.FromAPIVersionAndKind(c.APIVersion, c.Kind).Group, Kind: c.Kind, Namespace: c.Namespace, Name: c.Name}
			all[id] = append(all[id], certificate{c.Path, string(secrets[record].Data[c.Key])})
		}
	}
	return all, nil
}

// Fill writes an object's certificates into it, and returns the edits.
func (c Certificates) Fill(o *unstructured.Unstructured) (edits []Edit) {
	for _, certificate := range c[IDOf(o)] {
		last := len(certificate.path) - 1
		parent, ok := fieldAt(o.Object, certificate.path[:last]).(map[string]any)
		if !ok {
			continue // the certificate belongs to a hook that has the same name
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

// ReadCertificate returns the value of a certificate's field in the cluster, or "" if there is none.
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
