package builds_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/test/internal/built"
)

const awkward = "say \"hi\" 'there' \\ ${HOME} {{ x }} # a: b\nsecond line "

// withFact returns a release whose chart has one template, and gets the fact x as .Values.x.
func withFact(declaration, template string) files {
	return app(files{
		"release.yaml":          bare + "facts: [{name: x, " + declaration + "}]\ncomponents: [{path: app, values: {x: ((fact:x))}}]\n",
		"app/templates/cm.yaml": template,
	})
}

// filledField returns a field of the named object, as a site with those facts gets it.
func filledField(t *testing.T, r *built.Release, facts map[string]string, name string, path ...string) any {
	t.Helper()
	for _, o := range r.Objects(t) {
		if _, err := r.Filler(facts).Fill(o.Object); err != nil {
			t.Fatal(err)
		}
		if value, ok, _ := unstructured.NestedFieldNoCopy(o.Object, path...); ok && o.GetName() == name {
			return value
		}
	}
	t.Fatalf("no object %s has %v", name, path)
	return nil
}

func TestFactStaysTextWhateverATemplateQuotes(t *testing.T) {
	for template, want := range map[string]string{
		`k: {{ .Values.x }}`:                                       awkward,
		`k: "a {{ .Values.x }} b"`:                                 "a " + awkward + " b",
		`k: '{{ .Values.x }}'`:                                     awkward,
		`k: {{ .Values.x | squote }}`:                              awkward,
		`k: {{ tpl .Values.x . | quote }}`:                         awkward,
		`k: {{ required "x" .Values.x | default "y" | toJson }}`:   awkward,
		`{{ if .Values.x }}k: {{ quote .Values.x }}{{ end }}`:      awkward,
		`{{- dict "k" .Values.x | toYaml | nindent 2 }}`:           awkward,
		"k: |\n    a={{ .Values.x }}\n    b=2":                     "a=" + awkward + "\nb=2\n",
		"k: |\n{{ .Values.x | indent 4 }}":                         awkward + "\n",
		"k: |\n    [a]\n{{ .Values.x | indent 6 }}\n    [b]":       "[a]\n  " + strings.ReplaceAll(awkward, "\n", "\n  ") + "\n[b]\n",
		`k: {{ .Values.x | b64enc | b64dec | toString | toJson }}`: awkward,
	} {
		t.Run(template, func(t *testing.T) {
			r := build(t, withFact("type: string", configMap("c", template)))
			equal(t, "the field", filledField(t, r, map[string]string{"x": awkward}, "c", "data", "k"), any(want))
			wantMatch(t, filledField(t, r, map[string]string{"x": "007"}, "c", "data", "k").(string), "007")
		})
	}
}

func TestFactStaysTextInANestedDocument(t *testing.T) {
	for key, document := range map[string]string{
		"plain.yaml":  "a: ((fact:x))\nb: 1",
		"quoted.yaml": `a: "((fact:x))"`,
		"notes.yaml":  "# for ((fact:x))\na: ((fact:x)) # and ((fact:x))",
		"oidc.config": "a: ((fact:x))\nb: 1",
		"settings":    `{"a": "((fact:x))", "b": ((fact:x|sha256|trunc:1))}`,
		"single.yaml": "a: '((fact:x))'",
		"block.yaml":  "a: |-\n  ((fact:x))\nb: 1",
		"config":      `{"a": "((fact:x))"}`,
	} {
		r := build(t, files{
			"release.yaml": bare + "facts: [{name: x}]\ncomponents: [{manifests: app.yaml}]\n",
			"app.yaml":     configMap("c", fmt.Sprintf("%s: %q", key, document)),
		})
		var nested struct{ A string }
		filled := filledField(t, r, map[string]string{"x": awkward}, "c", "data", key).(string)
		if err := yaml.Unmarshal([]byte(filled), &nested); err != nil {
			t.Error(key, err)
		}
		equal(t, key, nested.A, awkward)
	}
}

func TestFactStaysTextInADocumentWithinADocument(t *testing.T) {
	for key, inner := range map[string]string{
		"a.json": `{"k": "((fact:x))"}`, "a.yaml": "k: ((fact:x))", "config": "k: '((fact:x))'\n  b: 1",
	} {
		r := build(t, files{
			"release.yaml": bare + "facts: [{name: x}]\ncomponents: [{manifests: app.yaml}]\n",
			"app.yaml":     configMap("c", fmt.Sprintf("values.yaml: %q", key+": |\n  "+inner+"\n")),
		})
		text := filledField(t, r, map[string]string{"x": awkward}, "c", "data", "values.yaml").(string)
		for _, step := range []string{key, "k"} {
			var document map[string]string
			if err := yaml.Unmarshal([]byte(text), &document); err != nil {
				t.Fatalf("%s: %v in:\n%s", key, err, text)
			}
			text = document[step]
		}
		equal(t, key, text, awkward)
	}
}

func TestFactStaysOneItemOfANestedList(t *testing.T) {
	r := build(t, withFact("type: string", configMap("c", "a.yaml: |\n    k: [{{ .Values.x }}, b]")))
	for value, want := range map[string]string{"a": "k: [a, b]\n", "a,b]": "k: [\"a,b]\", b]\n"} {
		equal(t, value, filledField(t, r, map[string]string{"x": value}, "c", "data", "a.yaml"), any(want))
	}
}

func TestFactGetsTheQuotesOfToYamlThatNoTrialShows(t *testing.T) {
	for _, c := range [][3]string{
		{"type: ip", "::", `'::'`},
		{"type: ip", "192.0.2.1", `192.0.2.1`},
		{`pattern: "[a-z]+", example: se`, "no", `"no"`},
		{"maxLength: 3, example: se", "007", `"007"`},
		{"type: dns, maxLength: 3, example: se", "no", `"no"`},
	} {
		r := build(t, withFact(c[0], configMap("c", `a.yaml: {{ dict "k" .Values.x | toYaml | quote }}`)))
		equal(t, c[0], filledField(t, r, map[string]string{"x": c[1]}, "c", "data", "a.yaml"), any("k: "+c[2]))
	}
}

func TestFactThatAChartTransformsIsRefused(t *testing.T) {
	const transformed, shape = `reaches ConfigMap/c at data.k transformed`, `changes the shape of ConfigMap/c at data.more`
	more := func(condition string) string { return `"a"` + "\n  {{ if " + condition + " }}more: b{{ end }}" }
	for _, c := range [][3]string{
		{"type: string", `{{ lower .Values.x | quote }}`, transformed},
		{"type: string", `{{ upper .Values.x | quote }}`, transformed},
		{"type: string", `{{ trim .Values.x | quote }}`, transformed},
		{"type: string", `{{ trunc 63 .Values.x | quote }}`, transformed},
		{"type: string", `{{ trimSuffix "/" .Values.x | quote }}`, transformed},
		{"type: string", `{{ trimPrefix "https://" .Values.x | quote }}`, transformed},
		{"type: string", `{{ replace "old" "new" .Values.x | quote }}`, transformed},
		{"type: string", `{{ int .Values.x | quote }}`, transformed},
		{"type: string", more(`eq .Values.x "production"`), shape + `.*"production"`},
		{"type: string", more(`has .Values.x (list "gold" "silver")`), shape},
		{"type: string", more(`eq (upper .Values.x) "PROD"`), shape + `.*"prod".*except: \["prod"\]`},
		{"type: string", more(`eq (print "shop." .Values.x ".test") "shop.oslo.test"`), shape + `.*"oslo"`},
		{"type: string", more(`get (dict "large" "8") .Values.x`), shape + `.*"large"`},
		{"type: string", more(`index (dict "large" "8") .Values.x`), shape + `.*"large"`},
		{"type: string", more(`dig .Values.x "" (dict "large" "8")`), shape + `.*"large"`},
		{"type: string", more(`has .Values.x (splitList "," "gold,silver")`), shape + `.*"gold"`},
		{"type: dns", more(`contains .Values.x "gold,silver"`), shape + `.*"gold".*maxLength`},
		{"except: [prod]", more(`regexMatch "^(prod|stage-[0-9]{2})$" .Values.x`), shape + `.*"stage-00".*maxLength`},
		{"type: string", `{{ regexReplaceAll "^https?://" .Values.x "" | quote }}`, transformed},
		{`pattern: '\d+\.\d+\.\d+', example: 1.2.3`, more(`semverCompare ">=2.1" .Values.x`), shape + `.*"2.1.0"`},
		{"type: quantity", more(`hasSuffix "Ti" .Values.x`), shape + `.*Ti"`},
		{"type: cidr", more(`hasSuffix "/32" .Values.x`), shape + `.*/32"`},
		{"type: ip", more(`hasPrefix "127." .Values.x`), shape + `.*"127\.`},
		{"type: int, default: 3, min: 1, max: 9", more(`eq (mod .Values.x 2) 0`), shape},
		{`default: ""`, `{{ default "none" .Values.x | quote }}`, transformed + `.* and ""`},
		{"type: dns", `{{ trunc 63 .Values.x | quote }}`, transformed + ".*maxLength"},
		{"type: dns", `{{ replace "." "-" .Values.x | quote }}`, transformed},
		{"type: dns", `{{ trimSuffix ".local" .Values.x | quote }}`, transformed},
		{"type: ip", more(`contains ":" .Values.x`), shape + ".*family"},
		{"type: bool, default: true", more(`.Values.x`), shape},
		{"type: bool", `{{ not .Values.x | quote }}`, transformed},
		{"type: enum, values: [a, b, c, d, e, f, g, h]", more(`eq .Values.x "g"`), shape + `.*"g"`},
		{"type: int, default: 2", `{{ add1 .Values.x | quote }}`, transformed},
		{"type: int, default: 2", `{{ default 1 .Values.x | quote }}`, transformed + `.* and "0".*min`},
		{"type: int, default: 2, max: 100", more(`gt (int .Values.x) 99`), shape},
		{"type: int, default: 2", more(`eq (int .Values.x) 7`), shape},
		{"type: int, default: 2", more(`and (gt (int .Values.x) 2) (lt (int .Values.x) 5)`), shape},
		{"type: int, default: 2", `"{{ range int .Values.x }}a,{{ end }}"`, transformed},
		{"type: int, default: 2", `"{{ range until (int .Values.x) }}a{{ end }}"`, transformed},
		{"type: int, default: 2", `"a"{{ if lt (int .Values.x) 1 }}{{ fail "too few" }}{{ end }}`, "makes the chart fail.*too few"},
	} {
		t.Run(c[0]+" "+c[1], func(t *testing.T) {
			origin := `app/templates/cm.yaml`
			if strings.Contains(c[2], "fail") {
				origin = "app"
			}
			refused(t, withFact(c[0], configMap("c", "k: "+c[1])), origin+`.*the fact x `+c[2])
		})
	}
}

func TestBranchOnAComputedValueIsFound(t *testing.T) {
	for _, c := range [][3]string{
		{"type: string", `eq (len .Values.x) 7`, "maxLength: 6, example: oslo"},
		{"type: string", `gt (len .Values.x) 1000`, "maxLength: 1000"},
		{"type: string", `lt (len .Values.x) 3`, `pattern: "[a-z]{3,}"`},
		{"type: string", `and (lt 20 (len .Values.x)) (gt 22 (len .Values.x))`, "type: dns, maxLength: 20"},
		{"type: dns", `eq (print "shop." .Values.x | len) 100`, "type: dns, maxLength: 94"},
		{"type: dns", `eq (sub 63 (len .Values.x) | add1) 20`, "type: dns, maxLength: 43"},
		{"type: dns", `eq (splitList "." .Values.x | len) 5`, `type: dns, pattern: '[a-z]+\.[a-z]+', example: a.b`},
		{"type: dns", `eq (splitList "." .Values.x | first) "www"`, `type: dns, pattern: 'a.*'`},
		{"type: string", `eq (trunc 3 .Values.x) "dev"`, `pattern: "a[a-z]*"`},
		{"type: int", `eq (add .Values.x 100) 150`, "type: int, max: 49"},
		{"type: int", `eq (mul .Values.x 3 | add1) 22`, "type: int, max: 6"},
		{"type: int", `eq (div .Values.x 10) 7`, "type: int, max: 69"},
		{"type: int", `eq (mod .Values.x 100) 42`, "type: int, max: 41"},
		{"type: int", `and (lt 20 (int .Values.x)) (gt 22 (int .Values.x))`, "type: int, max: 20"},
	} {
		t.Run(c[1], func(t *testing.T) {
			template := configMap("c", "k: {{ quote .Values.x }}\n  {{ if "+c[1]+" }}more: b{{ end }}")
			refused(t, withFact(c[0], template), "the fact x changes the shape of ConfigMap/c at data.more")
			build(t, withFact(c[2], template))
		})
	}
}

func TestNarrowedFactPassesATransformation(t *testing.T) {
	for _, c := range [][4]string{
		{"type: dns", `lower .Values.x`, "a.test", "A.test"},
		{"type: dns, maxLength: 63", `trunc 63 .Values.x`, "a.test", strings.Repeat("a.", 32) + "a"},
		{`pattern: "[a-z]+", example: fast`, `lower .Values.x | trim`, "slow", "Slow"},
		{"type: int, min: 1", `default 1 .Values.x | int`, "3000000", "0"},
		{"type: ip, family: ipv4", `replace ":" "" .Values.x`, "192.0.2.1", "::1"},
		{"except: [none]", `ternary "" .Values.x (eq .Values.x "none")`, "some", "none"},
		{"type: string", `ternary "" .Values.x (eq "-" .Values.x)`, "fast", "-"},
	} {
		r := build(t, withFact(c[0], configMap("c", "k: {{ "+c[1]+" | quote }}")))
		equal(t, c[0], filledField(t, r, map[string]string{"x": c[2]}, "c", "data", "k"), any(c[2]))
		if r.SiteFacts[0].Check(c[3]) == nil {
			t.Errorf("%s: a site may give %q", c[0], c[3])
		}
	}
}

func TestOnlyTheFactsAtFaultAreBlamed(t *testing.T) {
	tree := app(files{
		"release.yaml": bare + "facts: [{name: a, type: bool}, {name: b, type: bool}, {name: c}, {name: d, type: enum, values: [x, z]}]\n" +
			"components: [{path: app, values: {a: ((fact:a)), b: ((fact:b)), c: ((fact:c)), d: ((fact:d))}}]\n",
		"app/templates/cm.yaml": configMap("c", "k: {{ toJson .Values | quote }}") +
			"{{ if and (not .Values.a) .Values.b }}---\n" + configMap("extra", "k: v") + "{{ end }}",
	})
	refused(t, tree, `the fact a decides whether ConfigMap/extra exists`)
	tree["app/templates/cm.yaml"] = configMap("c", `k: {{ and (not .Values.b) (eq .Values.d "z") | ternary "1" "2" | quote }}`)
	refused(t, tree, `the fact b, together with d, reaches`)
}

func TestFactsInManifestsKustomizationsAndOverlays(t *testing.T) {
	r := build(t, files{
		"release.yaml": bare + "facts: [{name: n, type: int, default: 2}, {name: domain, type: dns}]\n" +
			"components: [{manifests: web.yaml}, {kustomize: k}]\noverlays: [./o]\n",
		"web.yaml": deployment("web", "nginx:1.27") + "---\n" + configMap("plain", `{size: ((fact:n)), text: "((fact:))n))"}`) +
			"---\napiVersion: x.test/v1\nkind: Thing\nmetadata: {name: thing, labels: {size: ((fact:n))}}\n" +
			"spec: {size: ((fact:n)), s: ((fact:n|string))}\n",
		"k/kustomization.yaml": "configMapGenerator: [{name: made, literals: ['url=https://((fact:domain))/'], " +
			"options: {disableNameSuffixHash: true}}]\n",
		"o/kustomization.yaml": overlayHead + "patches:\n- patch: |\n    {apiVersion: apps/v1, kind: Deployment, " +
			"metadata: {name: web, namespace: default}, spec: {replicas: ((fact:n))}}\n",
	})
	site := map[string]string{"n": "5", "domain": "a.test"}
	equal(t, "replicas", filledField(t, r, site, "web", "spec", "replicas"), any(int64(5)))
	equal(t, "data", filledField(t, r, site, "plain", "data"), any(map[string]any{"size": "5", "text": "((fact:n))"}))
	equal(t, "a custom resource", filledField(t, r, site, "thing", "spec"), any(map[string]any{"size": int64(5), "s": "5"}))
	equal(t, "a label", filledField(t, r, site, "thing", "metadata", "labels", "size"), any("5"))
	equal(t, "a generator", filledField(t, r, site, "made", "data", "url"), any("https://a.test/"))
	equal(t, "the format", r.Format, 3)
}

func TestFactInTheWrongPlaceIsRefused(t *testing.T) {
	secret := "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
	for manifest, pattern := range map[string]string{
		configMap("c", "k: ((fact:domian))"):                           `"domian", which the release does not declare.*mean domain`,
		configMap("c", "k: ((fact:domain"):                             `data.k: \(\(fact: is not closed`,
		configMap("c", "k: ((fact:domain|upper))"):                     `no filter "upper"`,
		configMap("c", "((fact:domain)): v"):                           `has a fact in the key`,
		configMap("((fact:domain))", "k: v"):                           `metadata.name, and a fact cannot change which objects`,
		configMap("c", "k: ((fact:password))"):                         `password reaches ConfigMap/default/c at data.k, but it is secret`,
		configMap("c", "k: quay.io/shop/app:((fact:domain))"):          `at data.k names an image with the fact domain`,
		configMap("c", "k: ((fact:domain))/shop/app:1.0"):              `at data.k names an image with the fact domain`,
		deployment("d", "nginx:((fact:domain))"):                       `a fact cannot change an image`,
		deployment("d", "a:1") + "  replicas: ((fact:domain))":         `replicas of type int32`,
		secret + "data: {k: ((fact:password))}":                        `must be base64`,
		secret + "stringData: {k: ((fact:password)), b: text}":         `holds data in stringData.b`,
		secret + "stringData: {k: 'db://u:hunter2@((fact:password))'}": `holds data in stringData.k`,
	} {
		t.Run(pattern, func(t *testing.T) {
			refused(t, files{
				"release.yaml": bare + "facts: [{name: domain, type: dns}, {name: password, secret: true}]\n" +
					"components: [{manifests: m.yaml}]\n",
				"m.yaml": manifest,
			}, "m.yaml.*"+pattern)
		})
	}
	refused(t, app(files{"release.yaml": bare + "components: [{path: app, values: {x: ((fact:x))}}]\n"}),
		`release.yaml:6.*does not declare`)
	refused(t, withFact("type: string", deployment("d", "nginx:{{ .Values.x }}")), `a fact cannot change an image`)
	refused(t, withFact("secret: true", configMap("c", "k: {{ sha256sum .Values.x }}")), `it is secret`)
}

func TestBadDeclarationsOfFacts(t *testing.T) {
	for declaration, pattern := range map[string]string{
		"{name: a-b}":                                "not a valid name",
		"{name: a}, {name: a}":                       "declared twice",
		"{name: a, type: strnig}":                    "did you mean string",
		"{name: a, type: int, default: two}":         "default is not valid",
		"{name: a, type: dns, example: A_B}":         "example is not valid",
		"{name: a, type: int, min: 5, max: 1}":       "range is empty",
		"{name: a, type: enum}":                      "needs `values`",
		"{name: a, min: 1}":                          "only an int",
		"{name: a, pattern: '('}":                    "pattern is not valid",
		"{name: a, secret: true, default: hunter22}": "would be in the bundle",
	} {
		refused(t, files{"release.yaml": bare + "facts: [" + declaration + "]\n"}, `release.yaml:6.*`+pattern)
	}
	wantProblems(t, build(t, withFact("type: dns", configMap("c", "k: v"))).Problems, "the fact x reaches no object")
}

func secretFactsRelease() files {
	return app(files{
		"release.yaml": bare + "facts: [{name: password, secret: true}, {name: domain, type: dns, example: sample.example.com}]\n" +
			"components: [{path: app, values: {password: ((fact:password)), host: db.((fact:domain)), unused: {token: hunter22}}}]\n" +
			"overlays: [./o]\n",
		"app/values.yaml": "host: db.sample.example.com\n",
		"app/templates/secret.yaml": `apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ b64enc .Values.password | quote }}
  auth: {{ printf "{\"auth\":%q}" (print "app:" .Values.password | b64enc) | b64enc }}
  session: {{ printf "%s@%s" (randAlphaNum 16) .Values.host | b64enc }}
  htpasswd: {{ htpasswd "app" .Values.password | b64enc }}
`,
		"app/templates/web.yaml": strings.Replace(deployment("web", "nginx:1.27"), "{labels: {app: x}}", `{labels: {app: x}, annotations: {
      secret: "{{ include (print $.Template.BasePath "/secret.yaml") . | sha256sum }}", values: "{{ toJson .Values | sha256sum }}"}}`, 1),
		"o/kustomization.yaml": overlayHead + "secretGenerator: [{name: url, namespace: default, " +
			"literals: ['url=postgres://app:((fact:password|url))@((fact:domain))/a-database-with-a-rather-long-name'], " +
			"options: {disableNameSuffixHash: true}}]\n",
	})
}

func TestSecretFactsReachOnlySecretsThatAreMadeAtTheSite(t *testing.T) {
	r := build(t, secretFactsRelease())
	equal(t, "the objects", objectNames(t, r), []string{"Deployment/default/web"})
	generate := func(facts map[string]string) map[string]string {
		secrets, err := builder.GenerateSecrets(t.Context(), r.Bundle, []corev1.Secret{}, facts)
		if err != nil {
			t.Fatal(err)
		}
		data := map[string]string{}
		for _, s := range secrets {
			for key, value := range s.Data {
				data[key] = string(value)
			}
		}
		return data
	}
	site := map[string]string{"password": "p@ss \"w\"\n#", "domain": "oslo.test"}
	data := generate(site)
	equal(t, "the password", data["password"], site["password"])
	equal(t, "nested base64", data["auth"], `{"auth":"YXBwOnBAc3MgInciCiM="}`)
	wantMatch(t, data["session"]+" "+data["htpasswd"]+" "+data["url"],
		`^\w{16}@db\.oslo\.test app:\$2a\$\S+ postgres://app:p%40ss%20%22w%22%0A%23@oslo.test/a-`)
	if without := generate(map[string]string{"domain": "oslo.test"}); len(without) > 0 {
		t.Errorf("without the password, got the keys %v", maps.Keys(without))
	}

	annotations := func(domain string) map[string]any {
		return filledField(t, r, map[string]string{"domain": domain}, "web", "spec", "template", "metadata", "annotations").(map[string]any)
	}
	for key, sum := range annotations("oslo.test") {
		if sum == annotations("rome.test")[key] {
			t.Errorf("the checksum %s does not change with the domain", key)
		}
	}
}

func TestBundleWithFactsIsReproducibleAndHoldsNoTrialValue(t *testing.T) {
	r, again := build(t, secretFactsRelease()), build(t, secretFactsRelease())
	equal(t, "the digest", again.Digest, r.Digest)
	for name, content := range r.Files() {
		for _, text := range []string{"qxtrial", "zjprobe", "kvtrial", "hunter22"} {
			if bytes.Contains(content, []byte(text)) {
				t.Errorf("%s holds %s", name, text)
			}
		}
	}
}

func TestFactsInAKustomizationsOwnFields(t *testing.T) {
	tree := files{
		"release.yaml": bare + "facts: [{name: n, type: int, default: 2}, {name: domain, type: dns}]\ncomponents: [{kustomize: k}]\n",
		"k/web.yaml": strings.Replace(deployment("web", "nginx:1.27"), "name: main,",
			"name: main, envFrom: [configMapRef: {name: made}],", 1),
		"k/kustomization.yaml": "resources: [web.yaml]\nreplicas: [{name: web, count: ((fact:n))}]\n" +
			"configMapGenerator: [{name: made, literals: ['host=shop.((fact:domain))', 'port=a.80', 'copy=a']}]\n",
	}
	replacing := func(source string) files {
		changed := maps.Clone(tree)
		changed["k/kustomization.yaml"] += "replacements:\n- source: {kind: ConfigMap, fieldPath: data." + source +
			", options: {delimiter: ., index: 1}}\n  targets: [{select: {kind: ConfigMap}, fieldPaths: [data.copy]}]\n"
		return changed
	}
	r := build(t, replacing("port"))
	oslo, rome := map[string]string{"domain": "oslo.test"}, map[string]string{"domain": "rome.test", "n": "7"}
	equal(t, "replicas", filledField(t, r, rome, "web", "spec", "replicas"), any(int64(7)))
	if filledField(t, r, oslo, "web", "spec", "template", "metadata", "annotations", "waybill.dev/facts-checksum") ==
		filledField(t, r, rome, "web", "spec", "template", "metadata", "annotations", "waybill.dev/facts-checksum") {
		t.Error("the pods do not restart when a fact of their generated ConfigMap changes")
	}
	refused(t, replacing("host"), "splits a value that holds a fact")
}

func TestEnumOfNumbersFillsANumber(t *testing.T) {
	r := build(t, withFact("values: [1, 3, 5]", deployment("web", "nginx:1.27")+"  replicas: {{ .Values.x }}\n"))
	equal(t, "replicas", filledField(t, r, map[string]string{"x": "5"}, "web", "spec", "replicas"), any(int64(5)))
}

func TestQuantityWithoutQuotesFillsANumber(t *testing.T) {
	r := build(t, withFact("type: quantity", configMap("c", "k: {{ .Values.x }}")+
		"---\napiVersion: x.test/v1\nkind: Thing\nmetadata: {name: thing}\n"+
		"spec: {plain: {{ .Values.x }}, quoted: {{ quote .Values.x }}}\n"))
	for value, want := range map[string]any{"22": int64(22), "1Gi": "1Gi", "0.5": "0.5", "010": "010"} {
		site := map[string]string{"x": value}
		equal(t, value, filledField(t, r, site, "thing", "spec"), any(map[string]any{"plain": want, "quoted": value}))
		equal(t, value+" where only a string is valid", filledField(t, r, site, "c", "data", "k"), any(value))
	}
}

func TestChartsSchemaSeesTheExample(t *testing.T) {
	tree := withFact("example: 30d", configMap("c", "k: {{ .Values.x }}"))
	tree["app/values.schema.json"] = `{"properties": {"x": {"type": "string", "pattern": "^[0-9]+d$"}}}`
	equal(t, "the field", filledField(t, build(t, tree), map[string]string{"x": "7d"}, "c", "data", "k"), any("7d"))
}

func TestFactCannotSwitchASubchart(t *testing.T) {
	refused(t, app(files{
		"release.yaml": bare + "facts: [{name: x, type: bool}]\n" +
			"components: [{path: app, values: {db: {enabled: ((fact:x))}}}]\n",
		"app/Chart.yaml":                  appChart + "dependencies: [{name: db, version: 1.0.0, condition: db.enabled}]\n",
		"app/charts/db/Chart.yaml":        "apiVersion: v2\nname: db\nversion: 1.0.0\n",
		"app/charts/db/templates/cm.yaml": configMap("db", "k: v"),
	}), "the fact x decides whether ConfigMap/db exists")
}

func TestPasswordThatIsNotDeclaredSecret(t *testing.T) {
	r := build(t, withFact("type: string", "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata: {password: {{ b64enc .Values.x }}}\n"))
	wantProblems(t, r.Problems, "is not secret.*secret: true")
}

func TestNamesAndAddressesMayGoWithASecretFact(t *testing.T) {
	secret := "apiVersion: v1\nkind: Secret\nmetadata: {name: NAME}\nstringData:\n"
	tree := app(files{
		"release.yaml": bare + "facts: [{name: password, secret: true}, {name: domain, type: dns}]\ncomponents:\n- {manifests: m.yaml}\n" +
			"- {path: app, values: {user: shop, password: ((fact:password)), host: db.((fact:domain)), other: OTHER}}\n",
		"m.yaml": strings.Replace(secret, "NAME", "m", 1) + "  username: app\n  password: ((fact:password))\n",
		"app/templates/secret.yaml": strings.Replace(secret, "NAME", "s", 1) +
			`  url: {{ printf "db://%s:%s@%s" .Values.user .Values.password .Values.host | quote }}{{ with .Values.other }}
  more: {{ . }}{{ end }}`,
	})
	release := tree["release.yaml"]
	tree["release.yaml"] = strings.Replace(release, "OTHER", "null", 1)
	r := build(t, tree)
	equal(t, "the components with Secrets that are made at the site", len(r.Generated), 2)
	equal(t, "the warnings", len(r.Problems), 0)
	tree["release.yaml"] = strings.Replace(release, "OTHER", "hunter22", 1)
	refused(t, tree, "holds data from your value other")
}

func TestBranchThatTakesTwoFactsIsFound(t *testing.T) {
	conditions := []string{`and .Values.tls (eq .Values.name "production")`, `and (not .Values.tls) (eq .Values.name "production")`}
	for _, mode := range []string{"a", "b", "c", "d", "e"} {
		for _, other := range []string{".Values.tls", "(not .Values.tls)", "(not .Values.count)"} {
			conditions = append(conditions, fmt.Sprintf("and %s (eq .Values.mode %q)", other, mode))
		}
	}
	for _, condition := range conditions {
		refused(t, app(files{
			"release.yaml": bare + "facts: [{name: tls, type: bool}, {name: mode, values: [a, b, c, d, e]}, {name: name}, " +
				"{name: count, type: int}]\ncomponents: [{path: app, values: {tls: ((fact:tls)), mode: ((fact:mode)), " +
				"name: ((fact:name)), count: ((fact:count))}}]\n",
			"app/templates/cm.yaml": "{{ if " + condition + " }}" + configMap("extra", "k: v") + "{{ end }}",
		}), "decides whether ConfigMap/extra exists")
	}
}

func TestAChartSeesTheTextThatAnEscapeStandsFor(t *testing.T) {
	const text = "((fact:x))"
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for template, want := range map[string]string{
		`{{ .Values.text }}`:                                text,
		`{{ b64enc .Values.text }}`:                         encode(text),
		`{{ b64enc .Values.text | b64enc }}`:                encode(encode(text)),
		`Basic {{ b64enc .Values.text }}`:                   "Basic " + encode(text),
		`Basic {{ b64enc .Values.own }}`:                    "Basic " + encode(text),
		`Basic {{ .Files.Get "file" | b64enc }}`:            "Basic " + encode(text),
		`{{ sha256sum .Values.text }}`:                      fmt.Sprintf("%x", sha256.Sum256([]byte(text))),
		`{{ len .Values.text }} {{ urlquery .Values.own }}`: "10 %28%28fact%3Ax%29%29",
		`{{ .Values.text }} ((fact:x)) ((fact:))x))`:        text + " site " + text,
		`{{ print .Values.text "((fact:x))" | b64enc }}`:    encode(text + "site"),
		`{{ .Values.x }} {{ .Values.text }}`:                "site " + text,
		`{{ print .Values.x .Values.text | b64enc }}`:       encode("site" + text),
		`a {{ print .Values.x .Values.text | b64enc }}`:     "a " + encode("site"+text),
		`{{ print .Values.x .Values.text | sha256sum }}`:    fmt.Sprintf("%x", sha256.Sum256([]byte("site"+text))),
	} {
		for _, x := range []string{"site", "((fact:x))"} {
			r := build(t, app(files{
				"release.yaml": bare + "facts: [{name: x, type: dns}]\n" +
					`components: [{path: app, values: {text: "((fact:))x))", x: "` + x + `"}}]` + "\n",
				"app/values.yaml":       `own: "((fact:))x))"`,
				"app/file":              "((fact:))x))",
				"app/templates/cm.yaml": configMap("c", "k: "+template),
			}))
			equal(t, template, filledField(t, r, map[string]string{"x": "site"}, "c", "data", "k"), any(want))
		}
	}
}

func TestAnEscapeInAChartsKeyOrAliasIsUndoneOnce(t *testing.T) {
	r := build(t, app(files{
		"app/templates/t.yaml": "apiVersion: x.test/v1\nkind: Thing\nmetadata: {name: thing}\n" +
			"spec: {a: &a {((fact:))k)): ((fact:))v))}, b: *a}",
	}))
	want := map[string]any{"((fact:k))": "((fact:v))"}
	equal(t, "the spec", filledField(t, r, nil, "thing", "spec"), any(map[string]any{"a": want, "b": want}))
}

func TestAGeneratedKeyGetsTheTextThatAnEscapeStandsFor(t *testing.T) {
	r := build(t, app(files{
		"release.yaml":         bare + "components: [{path: app}]\n",
		"app/values.yaml":      `text: "((fact:))x))"`,
		"app/templates/s.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  k: {{ .Values.text }}{{ randAlpha 9 }}",
	}))
	secrets, err := builder.GenerateSecrets(t.Context(), r.Bundle, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	wantMatch(t, string(secrets[len(secrets)-1].Data["k"]), `^\(\(fact:x\)\)\w{9}$`)
}
