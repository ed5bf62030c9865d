package secret

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/versioned"
	"github.com/waybill-dev/waybill/problem"
)

const (
	recordFormat = 1
	recordKey    = "draws.json"
)

// A record holds the values that a site has generated and cannot read back from its Secrets, such as a CA's private key. It is stored in
// a Secret of its own, together with the values of the certificate fields.
type record struct {
	Format int            `json:"format"`
	Calls  []recordedCall `json:"draws"`

	data map[string][]byte
}

// A recordedCall is identified by the Secret keys that it affected, because those stay the same when the chart's templates change.
type recordedCall struct {
	Function string   `json:"function"`
	Affects  []string `json:"reaches"`
	helm.Result
}

func decodeRecord(name bundle.SecretName, data map[string][]byte) (*record, error) {
	r := &record{Format: recordFormat, data: data}
	if data[recordKey] == nil {
		return r, nil
	}
	// The parser's error is not quoted, since it may contain part of a key.
	err := versioned.Format{Field: "format", Newest: recordFormat, Program: "Waybill"}.Unmarshal(data[recordKey], r)
	switch {
	case errors.Is(err, versioned.ErrNewer):
		return nil, problem.BadInputf("the Secret %s: %w", name, err)
	case err != nil:
		return nil, problem.BadInputf("the Secret %s is damaged: %s does not parse; restore it, or delete it", name, recordKey)
	}
	return r, nil
}

// take removes and returns the result of the function's first call that affected any of the keys.
func (r *record) take(function string, keys []string) helm.Result {
	i := slices.IndexFunc(r.Calls, func(d recordedCall) bool { return d.Function == function && d.affectsAny(keys) })
	if i < 0 {
		return helm.Result{}
	}
	result := r.Calls[i].Result
	r.Calls = slices.Delete(r.Calls, i, i+1)
	return result
}

// forget removes the calls that affected any of the keys. The others stay, because a rollback to an earlier release may need them.
func (r *record) forget(keys []string) {
	r.Calls = slices.DeleteFunc(r.Calls, func(d recordedCall) bool { return d.affectsAny(keys) })
}

func (d recordedCall) affectsAny(keys []string) bool {
	return slices.ContainsFunc(d.Affects, func(key string) bool { return slices.Contains(keys, key) })
}

func (r *record) secret(name bundle.SecretName) (s corev1.Secret, err error) {
	s = corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
		Type:       "waybill.dev/generated",
		Data:       map[string][]byte{},
	}
	maps.Copy(s.Data, r.data)
	if len(r.Calls) > 0 || s.Data[recordKey] != nil {
		s.Data[recordKey], err = json.Marshal(r)
	}
	return s, err
}
