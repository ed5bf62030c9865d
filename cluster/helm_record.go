package cluster

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

const (
	helmRecordKey = "release"
	// maxHelmRecordSize limits a record's size after decompression.
	maxHelmRecordSize = 256 << 20
)

// removeFromHelmRecords removes the selected objects and the delete hooks from every revision of a Helm release. That is needed because
// `helm uninstall` deletes what the record lists, whoever owns the live objects. It reports whether the namespace had any record.
func removeFromHelmRecords(ctx context.Context, c client.Client, namespace, release string, selected func(plan.ID) bool) (bool, error) {
	var (
		secrets    corev1.SecretList
		configMaps corev1.ConfigMapList
	)
	for _, list := range []client.ObjectList{&secrets, &configMaps} {
		if err := c.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{"owner": "helm", "name": release}); err != nil {
			return false, err
		}
	}
	update := func(stored client.Object, text string, set func(string)) error {
		edited, err := editHelmRecord(text, selected)
		if err != nil {
			return fmt.Errorf("%s/%s: %w", namespace, stored.GetName(), err)
		}
		set(edited)
		return c.Update(ctx, stored)
	}
	for _, stored := range secrets.Items {
		set := func(text string) { stored.Data[helmRecordKey] = []byte(text) }
		if err := update(&stored, string(stored.Data[helmRecordKey]), set); err != nil {
			return false, err
		}
	}
	for _, stored := range configMaps.Items {
		if err := update(&stored, stored.Data[helmRecordKey], func(text string) { stored.Data[helmRecordKey] = text }); err != nil {
			return false, err
		}
	}
	return len(secrets.Items)+len(configMaps.Items) > 0, nil
}

// editHelmRecord changes a record's manifest and hooks, and keeps its other fields as they are.
func editHelmRecord(stored string, selected func(plan.ID) bool) (string, error) {
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(stored)))
	if err != nil {
		return "", fmt.Errorf("it is not the record of a Helm release: %w", err)
	}
	text, err := io.ReadAll(io.LimitReader(reader, maxHelmRecordSize))
	if err != nil {
		return "", err
	}
	var (
		record map[string]json.RawMessage
		known  struct {
			Namespace, Manifest string
			Hooks               []json.RawMessage
		}
	)
	// The parser's own message might quote the release's values.
	if json.Unmarshal(text, &record) != nil || json.Unmarshal(text, &known) != nil || record == nil {
		return "", errors.New("it is not the record of a Helm release")
	}
	record["manifest"], err = json.Marshal(withoutObjects(known.Manifest, known.Namespace, selected))
	if err != nil {
		return "", err
	}
	record["hooks"], err = json.Marshal(slices.DeleteFunc(known.Hooks, runsAtUninstall))
	if err != nil {
		return "", err
	}
	return encodeHelmRecord(record)
}

// runsAtUninstall reports whether a hook is a delete hook. Those clean up the whole application, often including its data.
func runsAtUninstall(text json.RawMessage) bool {
	var hook struct{ Events []string }
	return json.Unmarshal(text, &hook) == nil && (slices.Contains(hook.Events, "pre-delete") || slices.Contains(hook.Events, "post-delete"))
}

func withoutObjects(manifest, namespace string, selected func(plan.ID) bool) string {
	const separator = "\n---"
	documents := slices.DeleteFunc(strings.Split("\n"+manifest, separator), func(document string) bool {
		var o objectHeader
		return yaml.Unmarshal([]byte(document), &o) == nil && o.isSelected(namespace, selected)
	})
	return strings.TrimPrefix(strings.Join(documents, separator), "\n")
}

type objectHeader struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct{ Namespace, Name string } `json:"metadata"`
	// Items holds the items of a List, which is removed as a whole.
	Items []objectHeader `json:"items"`
}

// isSelected tries the object's ID with and without a namespace, because a manifest does not show whether its kind is namespaced.
func (h objectHeader) isSelected(namespace string, selected func(plan.ID) bool) bool {
	id := plan.ID{Group: h.GroupVersionKind().Group, Kind: h.Kind, Name: h.Metadata.Name}
	inNamespace := id
	inNamespace.Namespace = cmp.Or(h.Metadata.Namespace, namespace)
	return selected(id) || selected(inNamespace) ||
		slices.ContainsFunc(h.Items, func(item objectHeader) bool { return item.isSelected(namespace, selected) })
}

func encodeHelmRecord(record map[string]json.RawMessage) (string, error) {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // only an invalid level fails
	if err := errors.Join(json.NewEncoder(writer).Encode(record), writer.Close()); err != nil {
		return "", err
	}
	return base64.StdEncoding.EncodeToString(packed.Bytes()), nil
}
