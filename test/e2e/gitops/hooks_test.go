//go:build e2e

package gitops

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/waybill-dev/waybill/test/internal/fakekubelet"
)

// A hook is a Job that is the same in every release, and whose image has its name.
type hook struct {
	name, events string
	// selfDeleting has the Job removed as soon as it ends.
	selfDeleting bool
}

func (h hook) String() string {
	ttl := ""
	if h.selfDeleting {
		ttl = "  ttlSecondsAfterFinished: 0\n"
	}
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata: {name: %s, annotations: {helm.sh/hook: %q}}
spec:
%s  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "images.example.com/team%s"}]
`, h.name, h.events, ttl, image(h.name, "1"))
}

// hooksRunOnce installs a chart and upgrades it twice. After each step, it has everything reconciled again.
func hooksRunOnce(s *scenario) {
	hooks := []hook{
		{"pre-install", "pre-install", false},
		{"post-install", "post-install", false},
		{"pre-upgrade", "pre-upgrade", false},
		{"post-upgrade", "post-upgrade", false},
		{"ttl-pre-both", "pre-install,pre-upgrade", true},
		{"ttl-post-install", "post-install", true},
		{"ttl-post-upgrade", "post-upgrade", true},
	}
	// Helm would delete this claim before each upgrade.
	jobs := `---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: scratch, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`
	var scratch snapshot
	for _, h := range hooks {
		jobs += h.String()
	}
	// Whether a hook finds its namespace is another scenario's question.
	s.create(s.T, "{apiVersion: v1, kind: Namespace, metadata: {name: "+s.name+"}}")
	s.kubelet.Delay(s.running("app", ""), 3*time.Second)
	for _, step := range []struct{ version, action string }{{"1.0.0", "install"}, {"1.1.0", "upgrade"}, {"1.2.0", "upgrade"}} {
		r := s.publish(s.build(step.version, component{name: "app", objects: deployment("app", step.version) + jobs}))
		start := time.Now()
		s.sync(r)
		if scratch == nil {
			scratch = s.snapshot("PersistentVolumeClaim scratch")
		}
		s.Must(s.deletedSince(scratch))
		app := s.onlyPod(s.running("app", step.version))
		for _, h := range hooks {
			s.checkHook(h, step.action, s.runsSince(h, start), app)
		}

		start = time.Now()
		s.reconcileAll()
		throughout(s.T, quietPeriod, "a reconciliation of "+step.version+" runs no hook", func() error {
			var errs []error
			for _, h := range hooks {
				if len(s.runsSince(h, start)) > 0 {
					errs = append(errs, fmt.Errorf("%s ran", h.name))
				}
			}
			return errors.Join(errs...)
		})
		s.awaitRelease(r)
	}
}

func (s *scenario) runsSince(h hook, start time.Time) []fakekubelet.Pod {
	return slices.DeleteFunc(s.kubelet.Pods(s.running(h.name, "")), func(pod fakekubelet.Pod) bool { return pod.Created.Before(start) })
}

// checkHook compares the runs of a hook with those that Helm would make for an install or an upgrade, which brought the app's pod.
func (s *scenario) checkHook(h hook, action string, runs []fakekubelet.Pod, app fakekubelet.Pod) {
	s.Helper()
	before, after := strings.Contains(h.events, "pre-"+action), strings.Contains(h.events, "post-"+action)
	want := 0
	if before || after {
		want = 1
	}
	switch {
	case len(runs) != want:
		s.Errorf("the %s ran the hook %s %d times, want %d", action, h.name, len(runs), want)
	case before:
		s.inOrder("in the "+action+", "+h.name+" ended", runs[0].Ready, "the app's pod was made", app.Created)
	case after:
		s.inOrder("in the "+action+", the app's pod was ready", app.Ready, h.name+" began", runs[0].Created)
	}
}

// hookInOwnNamespace installs a chart whose pre-install hook runs in the namespace that the release itself brings.
func hookInOwnNamespace(s *scenario) {
	h := hook{name: "certificates", events: "pre-install"}
	s.sync(s.publish(s.build("1.0.0", component{name: "ingress", objects: deployment("ingress", "1") + h.String()})))
	s.checkHook(h, "install", s.runsSince(h, time.Time{}), s.onlyPod(s.running("ingress", "1")))
}

// hookBesideWebhook installs an object that an admission webhook refuses until the component that it needs is ready.
// A controller that fails there and tries again must not take the second try for an upgrade.
func hookBesideWebhook(s *scenario) {
	operator := s.running("operator", "")
	s.kubelet.Delay(operator, slowStart)
	webhook := s.serveWebhook("carts", func() bool {
		return slices.ContainsFunc(s.kubelet.Pods(operator), func(pod fakekubelet.Pod) bool { return !pod.Ready.IsZero() })
	})
	check, seed, migrate := hook{name: "check", events: "post-install"}, hook{name: "seed", events: "post-install"},
		hook{name: "migrate", events: "pre-upgrade,post-upgrade"}
	s.sync(s.publish(s.build(
		"1.0.0",
		component{name: "operator", objects: deployment("operator", "1") + webhook + check.String(), crds: ownDefinition("Cart")},
		component{
			name:     "carts",
			settings: "needs: [operator]",
			objects:  customResource("Cart") + seed.String() + migrate.String(),
		},
	)))
	s.snapshot("Cart first")
	for _, h := range []hook{check, seed, migrate} {
		s.checkHook(h, "install", s.runsSince(h, time.Time{}), s.onlyPod(operator))
	}
}

// serveWebhook serves an admission webhook for one of the scenario's resources, and returns its configuration.
func (s *scenario) serveWebhook(resource string, allowed func() bool) string {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: allowed()}
		if !review.Response.Allowed {
			review.Response.Result = &metav1.Status{Message: "the operator is not ready"}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // the API server reports a broken answer
	}))
	s.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return fmt.Sprintf(`---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NAME}
webhooks:
  - name: $NAME.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: %q, caBundle: %s}
    rules: [{apiGroups: [$NAME.example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [%s]}]
`, server.URL, base64.StdEncoding.EncodeToString(authority), resource)
}
