package shop

import (
	"path/filepath"
	"testing"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/test/internal/built"
)

// GeneratingChart returns the files of a chart that generates a password for two Secrets, and a
// certificate for a Secret and a webhook. Its pod also reads the Secret smtp, which it does not have.
// With the value `more`, it has a further key and a further Secret, as its next version might.
func GeneratingChart(name string) map[string]string {
	return map[string]string{
		"Chart.yaml":  "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n",
		"values.yaml": "more: false\n",
		"templates/secrets.yaml": `{{- $password := randAlphaNum 24 }}
{{- $ca := genCAWithKey "ca" 365 (genPrivateKey "ecdsa") }}
{{- $cert := genSignedCertWithKey "hook" nil (list "hook.example.com") 365 $ca (genPrivateKey "ecdsa") }}
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData:
  password: {{ $password | quote }}
  mode: {{ ternary "new" "old" .Values.more }}
  {{- if .Values.more }}
  session: {{ uuidv4 }}
---
apiVersion: v1
kind: Secret
metadata: {name: more}
stringData: {url: "postgres://app:{{ $password }}@replica"}
  {{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: tls}
type: kubernetes.io/tls
data: {tls.crt: {{ $cert.Cert | b64enc }}, tls.key: {{ $cert.Key | b64enc }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Namespace }}}
webhooks:
  - name: hook.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      url: https://hook.example.com
      caBundle: {{ $ca.Cert | b64enc }}
`,
		"templates/web.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {checksum: {{ include (print .Template.BasePath "/secrets.yaml") . | sha256sum | quote }}}
    spec:
      containers:
        - name: web
          image: images.example.com/team/web:1
          envFrom: [{secretRef: {name: db}}, {secretRef: {name: extras, optional: true}}]
          env: [{name: SMTP, valueFrom: {secretKeyRef: {name: smtp, key: url}}}]
`,
	}
}

// Generating builds a release whose one component, app, is GeneratingChart in a namespace.
func Generating(t testing.TB, namespace, values string) *built.Release {
	t.Helper()
	files := map[string]string{
		"release.yaml": built.Header + "base: none\ncomponents: [{chart: app, namespace: " + namespace + ", values: {" + values + "}}]\n",
	}
	for name, text := range GeneratingChart("app") {
		files["app/"+name] = text
	}
	r, err := built.Input(t, builder.Input{File: filepath.Join(built.Tree(t, files), "release.yaml")})
	if err != nil {
		t.Fatal(err)
	}
	return r
}
