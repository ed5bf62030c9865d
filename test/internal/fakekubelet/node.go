package fakekubelet

import (
	"context"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"
	listers "k8s.io/client-go/listers/core/v1"
)

// AddNode registers a ready Linux node that has room for any pod.
func (k *Kubelet) AddNode(t testing.TB, name string, nodeLabels map[string]string) {
	t.Helper()
	room := corev1.ResourceList{"cpu": resource.MustParse("1k"), "memory": resource.MustParse("1Ti"), "pods": resource.MustParse("1k")}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	maps.Copy(node.Labels, nodeLabels)
	nodes := k.client.CoreV1().Nodes()
	if _, err := nodes.Create(t.Context(), node, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	// The API server taints a new node as not ready, and the controller that would lift the taint does not run.
	noTaints := []byte(`{"spec":{"taints":null}}`)
	if _, err := nodes.Patch(t.Context(), name, types.MergePatchType, noTaints, metav1.PatchOptions{}); err != nil {
		t.Fatal(err)
	}
}

// sendHeartbeats renews only the Leases of nodes that a rollout is changing, since nothing reads the others.
func (k *Kubelet) sendHeartbeats(ctx context.Context, lister listers.NodeLister) {
	nodes, _ := lister.List(labels.Everything())
	for _, node := range nodes {
		if _, upgrading := node.Labels["waybill.dev/upgrading"]; !upgrading {
			continue
		}
		lease := coordinationv1.Lease(node.Name, corev1.NamespaceNodeLease).
			WithSpec(coordinationv1.LeaseSpec().WithRenewTime(metav1.NowMicro()))
		_, _ = k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet"})
	}
}

// provisionVolumes makes a volume for each claim that has none. The controller manager binds the two.
func (k *Kubelet) provisionVolumes(ctx context.Context, lister listers.PersistentVolumeClaimLister) {
	claims, _ := lister.List(labels.Everything())
	for _, claim := range claims {
		if claim.Spec.VolumeName != "" {
			continue
		}
		_, _ = k.client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: "claim-" + string(claim.UID)},
			Spec: corev1.PersistentVolumeSpec{
				Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes,
				ClaimRef: &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
				PersistentVolumeSource: corev1.PersistentVolumeSource{
					CSI: &corev1.CSIPersistentVolumeSource{Driver: "stand-in.example.com", VolumeHandle: string(claim.UID)},
				},
			},
		}, metav1.CreateOptions{})
	}
}
