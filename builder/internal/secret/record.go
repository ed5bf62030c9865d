package secret

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

const (
	recordFormat = 1
	recordKey    = "draws.json"
)

// A record holds what a site has generated and cannot read back from its Secrets, such as an authority's key.
// It is stored in a Secret of its own, beside the values of the certificate fields.
type record struct {
	Format int            `json:"format"`
	Draws  []recordedDraw `json:"draws"`

	data map[string][]byte
}

// A recordedDraw is known by the keys that it reached, which outlast a change of the chart's templates.
type recordedDraw struct {
	Function string   `json:"function"`
	Reaches  []string `json:"reaches"`
	helm.Result
}

func decodeRecord(name bundle.SecretName, data map[string][]byte) (*record, error) {
	r := &record{Format: recordFormat, data: data}
	if data[recordKey] == nil {
		return r, nil
	}
	// The error is not quoted, since it may hold a part of a key.
	err := json.Unmarshal(data[recordKey], r)
	switch {
	case r.Format > recordFormat:
		return nil, problem.BadInputf("the Secret %s has format %d, and this Waybill reads up to format %d; upgrade Waybill", name, r.Format, recordFormat)
	case err != nil:
		return nil, problem.BadInputf("the Secret %s is damaged: %s does not parse; restore it, or delete it", name, recordKey)
	}
	return r, nil
}

// take removes and returns the first draw of a function that reached any of the keys.
func (r *record) take(function string, keys []string) helm.Result {
	i := slices.IndexFunc(r.Draws, func(d recordedDraw) bool { return d.Function == function && d.reachesAny(keys) })
	if i < 0 {
		return helm.Result{}
	}
	result := r.Draws[i].Result
	r.Draws = slices.Delete(r.Draws, i, i+1)
	return result
}

// forget removes the draws that reached any of the keys. Others stay, for going back to an earlier release.
func (r *record) forget(keys []string) {
	r.Draws = slices.DeleteFunc(r.Draws, func(d recordedDraw) bool { return d.reachesAny(keys) })
}

func (d recordedDraw) reachesAny(keys []string) bool {
	return slices.ContainsFunc(d.Reaches, func(key string) bool { return slices.Contains(keys, key) })
}

func (r *record) secret(name bundle.SecretName) (s corev1.Secret, err error) {
	s = corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
		Type:       "waybill.dev/generated",
		Data:       map[string][]byte{},
	}
	maps.Copy(s.Data, r.data)
	if len(r.Draws) > 0 || s.Data[recordKey] != nil {
		s.Data[recordKey], err = json.Marshal(r)
	}
	return s, err
}
