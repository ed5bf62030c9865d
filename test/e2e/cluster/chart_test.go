//go:build e2e

package cluster

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/test/internal/built"
)

const cafeImage = "images.example.com/team/cafe:1.0"

func hookHeader(name, events, weight, policy string) string {
	if policy != "" {
		policy = ", helm.sh/hook-delete-policy: '" + policy + "'"
	}
	return fmt.Sprintf("metadata: {name: %s, annotations: {helm.sh/hook: '%s', helm.sh/hook-weight: '%s'%s}}\n", name,
		events, weight, policy)
}

func hookJob(name, events, weight, policy string) string {
	return "---\napiVersion: batch/v1\nkind: Job\n" + hookHeader(name, events, weight, policy) +
		"spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: " + cafeImage +
		", args: ['{{ .Values.season }}']}]}}}\n"
}

func hookObject(kind, name, events, weight, policy string) string {
	return "---\napiVersion: v1\nkind: " + kind + "\n" + hookHeader(name, events, weight, policy)
}

func definition(kind, plural string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s.cafe.example.com}
spec:
  group: cafe.example.com
  scope: Namespaced
  names: {kind: %s, plural: %[1]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, plural, kind)
}

// A cafe is a chart that uses what is hard to do as Helm does, and the release that is built from it.
type cafe struct {
	chart   string
	release *built.Release
}

// newCafe writes and builds the chart. Its second season changes values, and drops an object and a field.
func newCafe(t *testing.T, season int) cafe {
	t.Helper()
	const both = "pre-install,pre-upgrade"
	dir := built.Tree(t, map[string]string{
		"release.yaml": fmt.Sprintf("apiVersion: waybill.dev/v1\nkind: Release\nname: cafe\nversion: %d.0.0\nbase: none\n", season) +
			"components: [{chart: ./cafe, namespace: cafe, allow: [Job/farewell]}]\n",
		"cafe/Chart.yaml": `apiVersion: v2
name: cafe
version: 1.0.0
dependencies: [{name: till, version: 1.0.0, alias: front}, {name: till, version: 1.0.0, alias: back}]
`,
		"cafe/values.yaml":     fmt.Sprintf("season: season-%d\nfront: {float: 50}\n", season),
		"cafe/crds/menus.yaml": definition("Menu", "menus"),
		"cafe/files/sign.txt":  "Open\r\nall day\r\n",

		"cafe/charts/till/Chart.yaml":        "apiVersion: v2\nname: till\nversion: 1.0.0\n",
		"cafe/charts/till/values.yaml":       "float: 10\n",
		"cafe/charts/till/crds/drawers.yaml": definition("Drawer", "drawers"),
		"cafe/charts/till/templates/all.yaml": "apiVersion: cafe.example.com/v1\nkind: Drawer\nmetadata: {name: '{{ .Chart.Name }}'}\n" +
			"spec: {float: {{ .Values.float }} }\n" + hookObject("ConfigMap", "'count-{{ .Chart.Name }}'", "post-install", "0", ""),

		"cafe/templates/hooks.yaml": hookJob("a-late", both, "10", "hook-succeeded") +
			hookJob("setup", both, "9", "before-hook-creation,hook-succeeded") +
			hookObject("ServiceAccount", "setup", both, "9", "hook-succeeded") +
			hookObject("ConfigMap", "z-early", both, "-5", "") +
			hookObject("ServiceAccount", "web", both, "0", "before-hook-creation,hook-succeeded") +
			hookJob("opening", "post-install", "1", "") +
			hookJob("check", "post-install,post-upgrade", "2", "before-hook-creation") +
			hookJob("farewell", "pre-delete", "0", "") +
			"{{ if .Release.IsUpgrade }}\n" + hookJob("migrate", "pre-upgrade", "3", "hook-succeeded") + "{{ end }}\n" +
			"---\napiVersion: cafe.example.com/v1\nkind: Menu\n" + hookHeader("tasting", "pre-install", "0", ""),
		"cafe/templates/objects.yaml": `apiVersion: v1
kind: ServiceAccount
metadata: {name: web}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      containers:
        - name: main
          image: ` + cafeImage + `
          args: [{{ .Values.season }}]
          {{- if eq .Values.season "season-1" }}
          env: [{name: SKIP_AUTH, value: "1"}]
          {{- end }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: ledger}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Values.season }}}
data:
  sign: {{ .Files.Get "files/sign.txt" | quote }}
  folded: >
    one
    line
  kept: |+
    trailing

  last: |
    the end of a document
---
apiVersion: cafe.example.com/v1
kind: ClusterTable
metadata: {name: window}
{{- if .Capabilities.APIVersions.Has "cafe.example.com/v1/Menu" }}
---
apiVersion: cafe.example.com/v1
kind: Menu
metadata: {name: lunch}
spec: {season: {{ .Values.season }} }
{{- end }}
`,
		"cafe/templates/generated.yaml": `{{- $ca := genCA "cafe" 365 }}
{{- $cert := genSignedCert "web.cafe.svc" nil (list "web.cafe.svc") 365 $ca }}
{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
type: kubernetes.io/tls
data: {ca.crt: {{ b64enc $ca.Cert }}, tls.crt: {{ b64enc $cert.Cert }}, tls.key: {{ b64enc $cert.Key }} }
---
apiVersion: v1
kind: Secret
metadata: {name: server}
data: {password: {{ b64enc $password }} }
---
apiVersion: v1
kind: Secret
metadata: {name: client}
data: {password: {{ b64enc $password }} }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: cafe}
webhooks:
  - name: web.cafe.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: cafe, name: web}
      caBundle: {{ b64enc $ca.Cert }}
`,
	})
	release, err := built.Input(t, builder.Input{File: filepath.Join(dir, "release.yaml")})
	check(t, err)
	return cafe{filepath.Join(dir, "cafe"), release}
}
