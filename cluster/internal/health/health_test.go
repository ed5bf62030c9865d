package health

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestCheck(t *testing.T) {
	const job, apps = "apiVersion: batch/v1\nkind: Job\n", "apiVersion: apps/v1\nmetadata: {generation: 1}\n"
	for _, c := range []struct{ name, text, want string }{
		{"a Job that runs", job + "status: {startTime: '2026-01-01T00:00:00Z', active: 1}", "waits"},
		{
			"a Job that is done",
			job + "status: {completionTime: '2026-01-01T00:00:00Z', conditions: [{type: Complete, status: 'True'}]}", "ready",
		},
		{"a Job that failed", job + "status: {conditions: [{type: Failed, status: 'True'}]}", "fails"},
		{"a Pod that failed", "apiVersion: v1\nkind: Pod\nstatus: {phase: Failed}", "fails"},
		{"a doomed claim", "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}", "fails"},
		{"a claim that waits for its pod", "apiVersion: v1\nkind: PersistentVolumeClaim\nstatus: {phase: Pending}", "ready"},
		{"a DaemonSet with no node", apps + "kind: DaemonSet\nstatus: {observedGeneration: 1, desiredNumberScheduled: 0}", "ready"},
		{
			"a Deployment past its deadline",
			apps + "kind: Deployment\nstatus: {observedGeneration: 1, " +
				"conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]}", "waits",
		},
	} {
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(c.text), o); err != nil {
			t.Fatal(err)
		}
		got := "ready"
		judge := check
		if o.GetKind() == "Job" {
			judge = Outcome
		}
		if reason, err := judge(o); err != nil {
			got = "fails"
		} else if reason != "" {
			got = "waits"
		}
		if got != c.want {
			t.Errorf("%s %s, want: %s", c.name, got, c.want)
		}
	}
}

func TestHasNode(t *testing.T) {
	const controlPlane = "node-role.kubernetes.io/control-plane"
	for _, c := range []struct {
		pod, taints string
		want        bool
	}{
		{"{}", "", true},
		{"{}", "node.kubernetes.io/not-ready node.cloudprovider.kubernetes.io/uninitialized", true},
		{"{}", controlPlane, false},
		{"tolerations: [{operator: Exists}]", controlPlane, true},
		{"nodeSelector: {zone: a}", "", true},
		{"nodeSelector: {zone: b}", "", false},
		{"affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
			"{nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]}}}", "", false},
	} {
		var (
			pod  corev1.PodSpec
			node corev1.Node
		)
		if err := yaml.UnmarshalStrict([]byte(c.pod), &pod); err != nil {
			t.Fatal(err)
		}
		node.Labels = map[string]string{"zone": "a"}
		for key := range strings.FieldsSeq(c.taints) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
		}
		if got := HasNode(&pod, []corev1.Node{node}); got != c.want {
			t.Errorf("%s on a node with the taints %q: got %t", c.pod, c.taints, got)
		}
	}
}
