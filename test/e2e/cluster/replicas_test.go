//go:build e2e

package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/test/internal/shop"
)

// testReplacementKeepsReplicas changes the immutable selector of an autoscaled Deployment whose manifest has no replica count.
func testReplacementKeepsReplicas(t *testing.T, s *server) {
	const autoscaler = `apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: scaled}
spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: scaled}}
`
	apply := func(selector, podSpec string, wantReplicas int32) *appsv1.Deployment {
		t.Helper()
		manifest := strings.ReplaceAll(shop.Deployment("scaled", podSpec), "app: scaled", "app: "+selector)
		s.apply(t, plain(t, "scaled", autoscaler+manifest), cluster.ApplyOptions{Force: true})
		d := &appsv1.Deployment{}
		check(t, s.objects.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "scaled"}, d))
		if *d.Spec.Replicas != wantReplicas {
			t.Fatalf("it has %d replicas, want %d", *d.Spec.Replicas, wantReplicas)
		}
		return d
	}
	// The autoscaler's controller writes through this subresource.
	scale := func(d *appsv1.Deployment, replicas int) {
		t.Helper()
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
		check(t, s.objects.SubResource("scale").Patch(t.Context(), s.deployment(t, d.Namespace, d.Name), patch))
	}

	old := apply("a", "", 1)
	scale(old, 7)
	replaced := apply("b", "", 7)
	if replaced.UID == old.UID {
		t.Fatal("the Deployment was not replaced")
	}
	var owners []string
	for _, entry := range replaced.ManagedFields {
		if strings.Contains(entry.FieldsV1.String(), "f:replicas") {
			owners = append(owners, entry.Manager)
		}
	}
	if !slices.Equal(owners, []string{"waybill-replicas"}) {
		t.Errorf("the replica count is owned by %q", owners)
	}

	// Neither the same release nor an upgrade resets the count, and the autoscaler can still change it.
	apply("b", "", 7)
	upgraded := apply("b", "hostname: upgraded", 7)
	scale(upgraded, 4)
	if apply("b", "hostname: again", 4).UID != replaced.UID {
		t.Error("an upgrade replaced the Deployment again")
	}
}
