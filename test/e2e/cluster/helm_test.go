//go:build e2e

package cluster

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// TestSameAsHelm installs and upgrades one chart with Waybill and with each stock Helm, each on a server of its own.
func TestSameAsHelm(t *testing.T) {
	seasons := []cafe{newCafe(t, 1), newCafe(t, 2)}
	var ours []cafeState
	t.Run("Waybill", func(t *testing.T) {
		s := startForCafe(t)
		var generated map[string]any
		for _, c := range seasons {
			s.apply(t, c.release, cluster.ApplyOptions{})
			state := s.state(t)
			if generated != nil && !gocmp.Equal(generated, state.generated) {
				t.Error("an upgrade changed the generated values")
			}
			ours, generated = append(ours, state), state.generated

			s.apply(t, c.release, cluster.ApplyOptions{})
			if again := s.state(t); len(again.Events) > 0 || !gocmp.Equal(generated, again.generated) {
				t.Errorf("the same digest changed the generated values, or did %q", again.Events)
			}
		}
	})
	if t.Failed() {
		return
	}
	for name, set := range map[string]string{"Helm 3": tool.Previous, "Helm 4": tool.Main} {
		t.Run(name, func(t *testing.T) {
			s := startForCafe(t)
			for i, c := range seasons {
				s.helm(t, set, "upgrade", "--install", "--create-namespace", "cafe", c.chart)
				theirs := s.state(t)
				if !slices.Contains(theirs.Events, "added Job/setup") {
					t.Fatalf("Helm's hooks were not recorded: %q", theirs.Events)
				}
				if diff := gocmp.Diff(theirs, ours[i], cmpopts.IgnoreUnexported(cafeState{}), cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("season %d (-Helm +Waybill):\n%s", i+1, diff)
				}
			}
			t.Run("is left safely", func(t *testing.T) { s.leaveHelm(t, set, seasons[0]) })
		})
	}
}

// leaveHelm follows docs/apply.md, with a release that lacks one of Helm's objects.
func (s *cafeServer) leaveHelm(t *testing.T, set string, c cafe) {
	before, claim := s.state(t), s.get(t, "v1", "PersistentVolumeClaim", "cafe", "ledger")
	wantError(t, s.begin(t.Context(), c.release, cluster.ApplyOptions{}).wait(), "the Helm release cafe/cafe owns")
	s.apply(t, c.release, cluster.ApplyOptions{Adopt: true}).says(t, "ran Job/cafe/migrate pre-upgrade hook")
	adopted := s.state(t)
	s.helm(t, set, "uninstall", "cafe")
	after := s.state(t)
	if adopted.Objects["ConfigMap/season-2"] == nil || len(after.Events) > 0 {
		t.Errorf("Helm's own object is gone too soon, or the uninstall did %q", after.Events)
	}
	delete(adopted.Objects, "ConfigMap/season-2")
	if diff := gocmp.Diff(adopted.Objects, after.Objects); diff != "" {
		t.Errorf("the uninstall changed more than Helm's own object:\n%s", diff)
	}
	now := s.get(t, "v1", "PersistentVolumeClaim", "cafe", "ledger")
	if now.GetUID() != claim.GetUID() || now.GetDeletionTimestamp() != nil || !gocmp.Equal(before.generated, after.generated) {
		t.Error("the claim or the generated values were not kept")
	}
}

// A cafeServer ends each Job well, and records the hooks and the changes to the Deployment.
type cafeServer struct {
	*server
	mu sync.Mutex
	// events are by resource version, which etcd counts across all kinds.
	events map[int]string
	// marks receives a value from each watch that has caught up with the server.
	marks chan struct{}
}

func watchedKinds() []schema.GroupVersionKind {
	return []schema.GroupVersionKind{
		{Version: "v1", Kind: "ConfigMap"},
		{Version: "v1", Kind: "ServiceAccount"},
		{Group: "batch", Version: "v1", Kind: "Job"},
		{Group: "apps", Version: "v1", Kind: "Deployment"},
	}
}

func listOf(kind schema.GroupVersionKind) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

func startForCafe(t *testing.T) *cafeServer {
	s := &cafeServer{server: start(t), events: map[int]string{}, marks: make(chan struct{}, len(watchedKinds()))}
	// Its name suggests a cluster-scoped kind.
	check(t, s.objects.Create(t.Context(), built.Decode(t, []byte(definition("ClusterTable", "clustertables")))[0]))
	var watches sync.WaitGroup
	t.Cleanup(watches.Wait)
	for _, kind := range watchedKinds() {
		// This etcd cannot tell the server's cache that it is current, so the watch starts wherever the cache is.
		watcher, err := s.objects.Watch(t.Context(), listOf(kind), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
		check(t, err)
		watches.Go(func() {
			for event := range watcher.ResultChan() {
				if o, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Error {
					s.record(t, event.Type, o)
				}
			}
		})
	}
	return s
}

func (s *cafeServer) record(t *testing.T, change watch.EventType, o *unstructured.Unstructured) {
	if o.GetName() == "mark" {
		if change == watch.Deleted {
			s.marks <- struct{}{}
		}
		return
	}
	if o.GetKind() == "Job" && change == watch.Added {
		if err := s.finishJob(t.Context(), o.DeepCopy(), true); err != nil {
			t.Error(err)
		}
	}
	isHook := o.GetAnnotations()["helm.sh/hook"] != ""
	if (isHook && (change != watch.Modified || o.GetKind() == "Job")) || o.GetKind() == "Deployment" {
		version, _ := strconv.Atoi(o.GetResourceVersion())
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events[version] = strings.ToLower(string(change)) + " " + o.GetKind() + "/" + o.GetName()
	}
}

// takeEvents returns the events since its last call. It first passes an object through each watch, so that none is behind.
func (s *cafeServer) takeEvents(t *testing.T) []string {
	const pod = "spec: {restartPolicy: %s, containers: [{name: main, image: none}]}"
	for _, mark := range built.Decode(t, []byte(strings.ReplaceAll(`
{apiVersion: v1, kind: ConfigMap, NAME}
---
{apiVersion: v1, kind: ServiceAccount, NAME}
---
{apiVersion: batch/v1, kind: Job, NAME, spec: {template: {`+strings.Replace(pod, "%s", "Never", 1)+`}}}
---
{apiVersion: apps/v1, kind: Deployment, NAME,
 spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, `+strings.Replace(pod, "%s", "Always", 1)+`}}}
`, "NAME", "metadata: {namespace: default, name: mark}"))) {
		check(t, s.objects.Create(t.Context(), mark))
		check(t, s.objects.Delete(t.Context(), mark, client.PropagationPolicy("Background")))
		<-s.marks
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var events []string
	for _, version := range slices.Sorted(maps.Keys(s.events)) {
		events = append(events, s.events[version])
	}
	clear(s.events)
	return events
}

func (s *cafeServer) helm(t *testing.T, set string, args ...string) {
	t.Helper()
	tool.Run(t, set, "helm", append(args, "--namespace", "cafe", "--kubeconfig", s.Kubeconfig)...)
}

// A cafeState is what an install or an upgrade did and left.
type cafeState struct {
	Events []string
	// Objects hold the word "generated" for each generated value, and generated holds those values.
	Objects   map[string]map[string]any
	generated map[string]any
}

func (s *cafeServer) state(t *testing.T) cafeState {
	t.Helper()
	state := cafeState{Events: s.takeEvents(t), Objects: map[string]map[string]any{}, generated: map[string]any{}}
	kinds := append(watchedKinds(),
		schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, schema.GroupVersionKind{Version: "v1", Kind: "PersistentVolumeClaim"},
		schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
		schema.GroupVersionKind{Group: "admissionregistration.k8s.io", Version: "v1", Kind: "ValidatingWebhookConfiguration"})
	for _, kind := range []string{"Menu", "Drawer", "ClusterTable"} {
		kinds = append(kinds, schema.GroupVersionKind{Group: "cafe.example.com", Version: "v1", Kind: kind})
	}
	for _, kind := range kinds {
		list := listOf(kind)
		check(t, s.objects.List(t.Context(), list))
		for _, o := range list.Items {
			isRecord := o.Object["type"] == "helm.sh/release.v1" || o.Object["type"] == "waybill.dev/generated"
			if cmp.Or(o.GetNamespace(), "cafe") == "cafe" && !isRecord {
				state.add(t, &o)
			}
		}
	}
	g := state.generated
	if g["server/password"] == nil || g["server/password"] != g["client/password"] ||
		g["tls/ca.crt"] == nil || g["tls/ca.crt"] != g["caBundle"] {
		t.Errorf("the generated values %q are missing or disagree", slices.Sorted(maps.Keys(g)))
	}
	return state
}

// add leaves out what the server assigns, the marks of either tool, and the digests that Waybill pins.
func (state cafeState) add(t *testing.T, o *unstructured.Unstructured) {
	if data, _ := o.Object["data"].(map[string]any); o.GetKind() == "Secret" {
		for key, value := range data {
			state.generated[o.GetName()+"/"+key], data[key] = value, "generated"
		}
	}
	webhooks, _ := o.Object["webhooks"].([]any)
	for _, item := range webhooks {
		config := item.(map[string]any)["clientConfig"].(map[string]any)
		state.generated["caBundle"], config["caBundle"] = config["caBundle"], "generated"
	}
	labels, annotations := o.GetLabels(), o.GetAnnotations()
	marks := regexp.MustCompile(`^(waybill.dev/|meta.helm.sh/|app.kubernetes.io/managed-by$|kustomize.toolkit.fluxcd.io/force$)` +
		`|controller-uid$|job-name$`)
	for _, keys := range []map[string]string{labels, annotations} {
		maps.DeleteFunc(keys, func(key, _ string) bool { return marks.MatchString(key) })
	}
	uid, name := string(o.GetUID()), o.GetKind()+"/"+o.GetName()
	o.Object["metadata"] = map[string]any{"namespace": o.GetNamespace()}
	if len(labels) > 0 {
		o.SetLabels(labels)
	}
	if len(annotations) > 0 {
		o.SetAnnotations(annotations)
	}
	delete(o.Object, "status")
	text, err := json.Marshal(o.Object)
	check(t, err)
	var content map[string]any
	check(t, json.Unmarshal(regexp.MustCompile(uid+`|@sha256:\w+`).ReplaceAll(text, nil), &content))
	state.Objects[name] = content
}
