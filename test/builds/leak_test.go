package builds_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/bundle/diff"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/test/internal/built"
)

const password = "hunter2-Zq"

func withValues(values string) string {
	return bare + "components: [{path: app, values: " + values + "}]\n"
}

// refusedInSilence checks that the build is refused, and that no message holds the password.
func refusedInSilence(t *testing.T, tree files, pattern string) {
	t.Helper()
	_, err := built.Input(t, input(t, tree))
	wantErrors(t, err, pattern)
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error says too much: %v", err)
	}
}

func privateKey(t *testing.T) string {
	t.Helper()
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func withContainer(fields string) string {
	return strings.Replace(deployment("d", "r.example.com/d:1"), "name: main,", "name: main, "+fields+",", 1)
}

func TestTheUsersSecretsReachNoBundle(t *testing.T) {
	for name, c := range map[string]struct{ key, template string }{
		"in a Secret": {"licence", secretWith("s", "data", "k: {{ .Values.licence | b64enc }}")},
		"escaped in a Secret": {
			"licence", secretWith("s", "stringData", "k: {{ dict `a` .Values.licence | toJson | upper | quote }}"),
		},
		"hashed in a Secret":               {"password", secretWith("s", "stringData", "k: {{ .Values.password | sha256sum }}")},
		"beside a generated key":           {"licence", secretWith("s", "stringData", "k: {{ .Values.licence }}", "g: {{ randAlpha 9 }}")},
		"in a generated key":               {"password", secretWith("s", "stringData", "g: {{ htpasswd `a` .Values.password | quote }}")},
		"in a ConfigMap":                   {"adminPassword", configMap("c", "app.ini: login with {{ .Values.adminPassword }}")},
		"hashed under any name":            {"bob", secretWith("s", "stringData", "g: {{ htpasswd `bob` .Values.bob | quote }}")},
		"as a generated Secret's password": {"name", secretWith("s", "stringData", "password: {{ .Values.name }}", "g: {{ randAlpha 9 }}")},
		"encoded in a header":              {"password", configMap("c", "h: Basic {{ print `bob:` .Values.password | b64enc }}")},
		"in a variable":                    {"token", withContainer("env: [{name: X, value: {{ .Values.token }} }]")},
	} {
		t.Run(name, func(t *testing.T) {
			tree := app(files{"release.yaml": withValues("{" + c.key + ": " + password + "}"), "app/templates/o.yaml": c.template})
			refusedInSilence(t, tree, `o.yaml: error: \S+ holds data from your value `+c.key+` in .*risk: secret-data`)
		})
	}
}

func TestAPasswordInsideAValueIsFound(t *testing.T) {
	for _, value := range []string{
		"[--db-password=%s]", "[--token, %s]", `["-Xmx1g -Dssl.keyStorePassword=%s"]`, `["db:\n  password: %s\n"]`, `['token = "%s"']`,
		`["Bearer %s"]`,
	} {
		t.Run(value, func(t *testing.T) {
			refusedInSilence(t, app(files{
				"release.yaml":         withValues("{args: " + fmt.Sprintf(value, password) + "}"),
				"app/templates/o.yaml": withContainer("args: {{ toJson .Values.args }}"),
			}), `Deployment/d holds data from your value args`)
		})
	}
}

func TestCredentialsAreRefusedWhereverTheyComeFrom(t *testing.T) {
	key := privateKey(t)
	object := func(text string) files { return app(files{"app/templates/o.yaml": text}) }
	manifest := func(text string) files {
		return files{"release.yaml": bare + "components: [{manifests: o.yaml}]\n", "o.yaml": text}
	}
	hostFile := func(content string) files {
		return app(files{"app/component.yaml": componentHead + "hostFiles: [{path: /etc/app/x, file: host/x}]\n", "app/host/x": content})
	}
	for want, tree := range map[string]files{
		`c holds a URL with a password in data.url`: object(configMap("c", "url: postgres://app:"+password+"@db/orders")),
		`c holds a URL with a token`:                object(configMap("c", "url: https://git.example.com/a?private_token="+password)),
		`c holds a private key in data.pem`:         object(configMap("c", fmt.Sprintf("pem: %q", key))),
		`c holds a private key in data.kubeconfig`: object(configMap("c",
			"kubeconfig: 'key-data: "+base64.StdEncoding.EncodeToString([]byte(key))+"'")),
		`s holds a private key`:                           object(secretWith("s", "stringData", fmt.Sprintf("tls.key: %q", key))),
		`holds a password or a token in .*env.0.value`:    manifest(withContainer("env: [{name: DB_PASSWORD, value: " + password + "}]")),
		`holds a password or a token in .*args.0`:         manifest(withContainer("args: [--api-token=" + password + "]")),
		`c holds a password or a token in data.ini`:       manifest(configMap("c", "ini: 'password = "+password+"'")),
		`x holds a password or a token`:                   hostFile("API_TOKEN=" + password + "\n"),
		`x holds a private key.*object: HostFile/etc/app`: hostFile(key),
		`x holds a URL with a password`:                   hostFile("HTTPS_PROXY=http://me:" + password + "@proxy:3128\n"),
	} {
		t.Run(want, func(t *testing.T) { refusedInSilence(t, tree, want) })
	}
}

func TestWhatIsNoSecretPasses(t *testing.T) {
	r := build(t, app(files{
		"release.yaml": withValues("{name: route, config: {receiver: none}, existingSecret: db, secretKey: admin-login, password: " +
			password + "}"),
		"app/values.yaml": "config: {receiver: none}\n",
		"app/templates/o.yaml": secretWith("defaults", "stringData", "config: 'route: {{ toJson .Values.config }}'") + "---\n" +
			configMap("c", strings.Join([]string{
				"a: postgres://app:$(PASSWORD)@db", "b: 'redis://:${REDIS}@cache:6379'", "c: oci://r.example.com:5000/a@sha256:00",
				"d: https://user:<password>@host", "e: 'grep -- \"-----BEGIN PRIVATE KEY-----\" key.pem'", "f: https://h/?token=$TOKEN",
			}, "\n  ")) + "---\n" +
			withContainer("env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: {{ .Values.existingSecret }}, key: {{ "+
				".Values.secretKey }} }}}]"),
	}))
	equal(t, "problems", len(r.Problems), 0)
	equal(t, "objects", objectNames(t, r), []string{"ConfigMap/default/c", "Secret/default/defaults", "Deployment/default/d"})
	equal(t, "format", r.Format, 1)
	wantNowhere(t, r, password)
}

func TestAnOverlayCannotSlipDataIntoAChartsSecret(t *testing.T) {
	refusedInSilence(t, app(files{
		"release.yaml":         withApp + "overlays: [./o]\n",
		"app/templates/o.yaml": secretWith("s", "stringData", "k: default"),
		"o/kustomization.yaml": overlayHead + "patches: [{target: {kind: Secret}, patch: '- {op: add, path: /stringData/k, value: " +
			password + "}'}]\n",
	}), `Secret/default/s holds data in stringData.k`)
}

func TestErrorsQuoteNoPassword(t *testing.T) {
	for want, more := range map[string]files{
		`at '/word': the value does not match pattern`: {"app/values.schema.json": `{"properties": {"word": {"pattern": "^x$"}}}`},
		`at '/word': the value is not valid ipv4`: {
			"app/values.schema.json": `{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"word": {"format": "ipv4"}}}`,
		},
		`\*\*\* is too weak`: {"app/templates/o.yaml": `{{ printf "%s is too weak" .Values.password | fail }}`},
	} {
		t.Run(want, func(t *testing.T) {
			more["release.yaml"] = withValues("{word: " + password + ", password: " + password + "}")
			refusedInSilence(t, app(more), want)
		})
	}
}

func TestADiffHidesWhatWasAllowed(t *testing.T) {
	release := func(word string) *built.Release {
		return build(t, app(files{
			"release.yaml": withValues("{password: "+word+"}") + "allow: [Secret/s, ConfigMap/c, Deployment/d, HostFile/x]\n",
			"app/templates/o.yaml": secretWith("s", "stringData", "k: {{ .Values.password }}", "same: hunter2") + "---\n" +
				configMap("c", "url: postgres://app:{{ .Values.password }}@db") + "---\n" +
				withContainer("env: [{name: PASSWORD, value: {{ .Values.password }} }], args: [--token={{ .Values.password }} ]"),
			"app/component.yaml": componentHead + "hostFiles: [{path: /x, content: 'http://me:" + word + "@proxy'}]\n",
		}))
	}
	report, err := diff.Compare(release("hunter2-old").Bundle, release("hunter2-new").Bundle)
	if err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprint(report)
	equal(t, "changed objects", len(report.Objects), 3)
	wantMatch(t, text, `k: '\*\*\* \(changed\)'`, `/x changed +@@ only a password or a key changes`)
	if strings.Contains(text, "hunter2") {
		t.Errorf("the report says too much: %s", text)
	}
}

func TestAnAllowanceAcceptsOneRisk(t *testing.T) {
	tree := app(files{"app/templates/c.yaml": configMap("c", "a: {{ uuidv4 }}\n  b: postgres://app:"+password+"@db")})
	for allow, want := range map[string]string{
		"ConfigMap/c": `release.yaml:7: error: ConfigMap/c has the risks nondeterministic and secret-data`,
		"{object: ConfigMap/c, risk: nondeterministic}": `holds a URL with a password`,
		"{object: ConfigMap/c, risk: secret-data}":      `differs from one build to the next`,
		"{object: ConfigMap/c, risk: any}":              `release.yaml:7: error: an entry of .allow. needs an object and a risk`,
	} {
		tree["release.yaml"] = withApp + "allow: [" + allow + "]\n"
		refused(t, tree, want)
	}
	tree["release.yaml"] = withApp + "allow: [ConfigMap/c, {object: ConfigMap/c, risk: secret-data}]\n"
	r := build(t, tree)
	wantProblems(t, r.Problems, "note: `allow` accepts the risk nondeterministic for ConfigMap/c")
	if configValue(t, r, "c", "a") == configValue(t, build(t, tree), "c", "a") {
		t.Error("an object that may differ between builds has a value that anyone can foretell")
	}
}

func TestAllowingAnObjectToDifferPublishesNoSecret(t *testing.T) {
	allow := func(object string) string { return "allow: [{object: " + object + ", risk: nondeterministic}]\n" }
	refusedInSilence(t, app(files{
		"release.yaml":         withValues("{jwtSecret: "+password+"}") + allow("ConfigMap/c"),
		"app/templates/c.yaml": configMap("c", "a: {{ uuidv4 }} {{ .Values.jwtSecret }}"),
	}), `ConfigMap/c holds data from your value jwtSecret`)
	refused(t, app(files{
		"release.yaml":         withApp + allow("Secret/s"),
		"app/templates/s.yaml": secretWith("s", "stringData", "{{ randAlpha 9 }}: {{ randAlpha 9 }}"),
	}), `Secret/default/s holds data in stringData`)
}

func TestProblemsAreGroupedWithErrorsLast(t *testing.T) {
	hook := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: h, annotations: {helm.sh/hook: pre-delete}}\n---\n"
	_, err := built.Input(t, input(t, files{
		"release.yaml": bare + "components:\n- {manifests: a.yaml}\n- {manifests: b.yaml}\n",
		"a.yaml":       hook + configMap("a", "k: true") + "---\n" + secretWith("a", "stringData", "k: v"),
		"b.yaml":       hook + configMap("b", "k: true"),
	}))
	problems, _ := errors.AsType[problem.List](err)
	const pattern = `[^#]*?: %s: [^\n]*\n +fix: [^\n]*\n`
	warning, fault := fmt.Sprintf(pattern, "warning"), fmt.Sprintf(pattern, "error")
	wantMatch(t, problems.Report(), "^# a\n"+warning+"# b\n"+warning+"# a\n"+fault+fault+"# b\n"+fault+"3 errors, 2 warnings$")
}
