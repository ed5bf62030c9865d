//go:build e2e

package cluster

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/shop"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// TestWithControllers runs the real controllers that delete or fill objects behind an apply's back.
func TestWithControllers(t *testing.T) {
	s := start(t)
	manager := tool.Command(t, tool.Path(t, "kubernetes-"+apiserver.Newest, "kube-controller-manager"), "--kubeconfig", s.Kubeconfig,
		"--secure-port=0", "--leader-elect=false", "--controllers=garbagecollector,statefulset,pvc-protection,clusterrole-aggregation")
	tool.Serve(t, manager, func() bool { return true })
	t.Run("claims outlast their StatefulSet", func(t *testing.T) { testStatefulSetClaims(t, s) })
	t.Run("a replaced workload keeps its replicas", func(t *testing.T) { testReplacementKeepsReplicas(t, s) })
	t.Run("filled fields stay", func(t *testing.T) { testFilledFields(t, s) })
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		return condition(), nil
	})
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func testStatefulSetClaims(t *testing.T, s *server) {
	database := func(size string) string {
		return strings.Replace(shop.Deployment("db", ""), "Deployment", "StatefulSet", 1) +
			`  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: ` + size + `}}}}]
`
	}
	s.apply(t, plain(t, "db", database("1Gi")), cluster.ApplyOptions{})
	var uid types.UID
	for _, next := range []string{database("2Gi"), shop.ConfigMap("nothing", "")} {
		var oldPod types.UID
		eventually(t, "the StatefulSet owns its claim and its pod", func() bool {
			claim, pod := s.get(t, "v1", "PersistentVolumeClaim", "default", "data-db-0"), s.get(t, "v1", "Pod", "default", "db-0")
			if claim == nil || pod == nil {
				return false
			}
			oldPod = pod.GetUID()
			if uid == "" {
				uid = claim.GetUID()
			}
			return len(claim.GetOwnerReferences()) > 0
		})
		s.apply(t, plain(t, "db", next), cluster.ApplyOptions{Force: true}).says(t, "PersistentVolumeClaim/default/data-db-0 stays")
		eventually(t, "the old pod is collected", func() bool {
			pod := s.get(t, "v1", "Pod", "default", "db-0")
			return pod == nil || pod.GetUID() != oldPod
		})
		claim := s.get(t, "v1", "PersistentVolumeClaim", "default", "data-db-0")
		if claim == nil || claim.GetUID() != uid || claim.GetDeletionTimestamp() != nil {
			t.Fatalf("the claim is gone or going: %v", claim)
		}
	}
}

func testFilledFields(t *testing.T, s *server) {
	objects := func(version int) string {
		return strings.ReplaceAll(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: filled, LABELS}
webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None,
  clientConfig: {service: {namespace: default, name: a}, caBundle: Cg==}}]
---
apiVersion: v1
kind: Secret
metadata: {name: filled, LABELS}
type: kubernetes.io/tls
data: {tls.crt: "", tls.key: ""}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: filled, LABELS}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}
rules: []
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: filled}
spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: filled}}
`, "LABELS", fmt.Sprintf("labels: {version: v%d}", version)) + shop.Deployment("filled", "") + "  replicas: 2\n"
	}
	s.apply(t, plain(t, "filled", objects(1)), cluster.ApplyOptions{})
	const filled = "ZmlsbGVk"
	webhook := s.get(t, "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", "filled")
	secret := s.get(t, "v1", "Secret", "default", "filled")
	patch := func(path, value string) client.Patch {
		return client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"add","path":%q,"value":%s}]`, path, value))
	}
	check(t, s.objects.Patch(t.Context(), webhook, patch("/webhooks/0/clientConfig/caBundle", `"`+filled+`"`)))
	check(t, s.objects.Patch(t.Context(), secret, patch("/data/tls.key", `"`+filled+`"`)))
	check(t, s.objects.SubResource("scale").Patch(t.Context(), s.deployment(t, "default", "filled"), patch("/spec/replicas", "7")))
	eventually(t, "the rules are aggregated", func() bool {
		return s.get(t, "rbac.authorization.k8s.io/v1", "ClusterRole", "", "filled").Object["rules"] != nil
	})

	if again := s.apply(t, plain(t, "filled", objects(1)), cluster.ApplyOptions{}); again.said("configured") {
		t.Errorf("applying again changed something: %q", again.lines)
	}
	s.apply(t, plain(t, "filled", objects(2)), cluster.ApplyOptions{}).says(t, "configured Secret/default/filled")
	for _, o := range []client.Object{webhook, secret} {
		check(t, s.objects.Get(t.Context(), client.ObjectKeyFromObject(o), o))
		if !strings.Contains(fmt.Sprint(o), filled) {
			t.Errorf("an upgrade reset %v", o)
		}
	}
}
