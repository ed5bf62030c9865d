package builds_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
)

func TestOutputThatIsNotReproducibleIsRefused(t *testing.T) {
	for _, action := range []string{
		`randAlphaNum 16`, `now | date "2006"`, `(now).Year`, `uuidv4`, `randInt 0 2`, `genPrivateKey "ecdsa" | sha1sum`, `randNumeric 1`,
		`shuffle "abc"`, `include "stamp" .`, `tpl .Values.text .`,
		`tpl (.Files.Get "random.txt") .`, `tpl (.Files.Get "clock.txt") .`,
		`dateInZone "2006" "2020-01-01" "UTC"`, `date_in_zone "2006" nil "UTC"`, `.Values.m.a | date "2006"`, `htmlDate ""`,
		`htmlDateInZone "" "UTC"`,
		`ago 1000000000 | trunc 3`, `toDate "2006" "2001" | durationRound`, `dateInZone "2006" now "UTC"`,
	} {
		t.Run(action, func(t *testing.T) {
			tree := app(files{
				"app/random.txt":             "{{ randAlphaNum 16 }}",
				"app/values.yaml":            `{text: "{{ now | date \"01\" }}", m: {a: 1, b: 2}}`,
				"app/clock.txt":              `{{ now.Year }}`,
				"app/templates/_helpers.tpl": `{{ define "stamp" }}{{ now | date "Monday" }}{{ end }}`,
				"app/templates/c.yaml":       configMap("steady", "a: b") + "---\n" + configMap("moving", "v: {{ "+action+" | quote }}"),
			})
			refused(t, tree,
				`app/templates/c.yaml: error: ConfigMap/moving differs.*allow: \[{object: ConfigMap/moving, risk: nondeterministic}\]`)
			tree["release.yaml"] = bare + "components: [{path: app, allow: [ConfigMap/moving]}]\n"
			wantProblems(t, build(t, tree).Problems, `note: ConfigMap/moving is allowed to differ`)
		})
	}
}

func TestARandomValueThatReachesNoObjectIsFine(t *testing.T) {
	r := build(t, app(files{
		"app/templates/c.yaml": "{{ $fallback := randAlphaNum 9 }}# {{ now }}\n" + configMap("c", `v: {{ default $fallback "given" }}`),
	}))
	equal(t, "value", configValue(t, r, "c", "v"), "given")
}

func TestAnObjectThatOnlyALaterBuildWouldHaveIsRefused(t *testing.T) {
	template := fmt.Sprintf("{{ if gt now.Year %d }}\n%s{{ end }}", time.Now().Year(), configMap("later", "a: b"))
	refused(t, app(files{"app/templates/c.yaml": template}), `app/templates/c.yaml: error: ConfigMap/later differs`)
}

func TestSteadyCallsGiveTheSameEverywhere(t *testing.T) {
	local := time.Local
	time.Local = time.FixedZone("east", 5*60*60)
	defer func() { time.Local = local }()
	for action, want := range map[string]string{
		`values .Values.m | join ""`:                                           "123456789",
		`range $i, $v := .Values.m | values -}} {{ $i }}{{ $v }}{{ end`:        "011223344556677889",
		`values (first (values (dict "x" (dict "b" 2000000 "a" nil)))) | last`: "2000000",
		`values .Values.m | len | add (values dict | len)`:                     "9",
		`tpl .Values.sorted .`:                                                 "abcdefghi",
		`tpl .Values.first .`:                                                  "a1",
		`$ | tpl (print "{{ tpl .Values.first . }}" ") |") | trimSuffix " |"`:  "a1)",
		`.Values.literal | b64enc | b64dec | trimAll "{}"`:                     " keys . | first }}{{ now ",
		`date "15:04" 0`:                               "00:00",
		`dateInZone "15:04" 0 "Local"`:                 "00:00",
		`htmlDate 86399`:                               "1970-01-01",
		`toDate "2006-01-02" "1970-01-02" | unixEpoch`: "86400",
		`mustToDate "2006-01-02 -0700" "1970-01-02 +0100" | unixEpoch`: "82800",
		`durationRound "2h10m"`: "2h",
	} {
		t.Run(action, func(t *testing.T) {
			r := build(t, app(files{
				"app/values.yaml": `{m: {a: 1, b: 2, c: 3, d: 4, e: 5, f: 6, g: 7, h: 8, i: 9}, literal: "{{ keys . | first }}{{ now }}",` +
					` first: "{{ keys .Values.m | first }}{{ first (values .Values.m) }}", sorted: '{{ keys .Values.m | sortAlpha | ` +
					`join "" }}'}`,
				"app/component.yaml":   componentHead + "hostFiles: [{path: /v, template: host/v}]\n",
				"app/host/v":           "{{ " + action + " }}",
				"app/templates/c.yaml": "# {{ tpl `` . }}\n" + configMap("c", "v: '{{ "+action+" }}'"),
			}))
			equal(t, "object", configValue(t, r, "c", "v"), want)
			equal(t, "host file", hostfiles.Fill(t, r, "worker", nil).Text("/v"), want)
		})
	}
}

func TestSecretDataIsRefusedAndNotRepeated(t *testing.T) {
	const withManifests = bare + "components: [{manifests: s.yaml}]\n"
	tree := files{"release.yaml": withManifests, "s.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n" +
		"stringData: {p: hunter2}\n---\n" +
		"apiVersion: v1\nkind: Secret\nmetadata: {name: empty}\n"}
	refused(t, tree, `s.yaml:1: error: Secret/default/s holds data in stringData.p.*allow: \[{object: Secret/s, risk: secret-data}\]`)
	if _, err := built.Input(t, input(t, tree)); strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "empty") {
		t.Errorf("the error says too much: %v", err)
	}
	tree["release.yaml"] = withManifests + "allow: [Secret/s]\n"
	equal(t, "objects", len(build(t, tree).Objects(t)), 2)

	refused(t, files{
		"release.yaml": bare + "overlays: [./o]\n", "o/kustomization.yaml": overlayHead + "secretGenerator: [{name: g, literals: [a=b]}]\n",
	}, `Secret/.*g-\w+ holds data`)
}

func TestHooksAreNeverOrdinaryObjectsInSilence(t *testing.T) {
	var text string
	for i, hook := range []string{"test", "pre-delete", "post-rollback", "pre-install, pre-delete"} {
		text += fmt.Sprintf("---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: j%d, annotations: {helm.sh/hook: %q}}\n"+
			"spec: {template: {spec: {containers: [{name: c, image: 'r.example.com/j%[1]d:1'}]}}}\n", i, hook)
	}
	r := build(t, app(files{"app/templates/hooks.yaml": text}))
	equal(t, "objects", objectNames(t, r), []string{"Job/default/j3"})
	equal(t, "its hook", r.Objects(t)[0].GetAnnotations()["helm.sh/hook"], "pre-install")
	equal(t, "images", len(r.Images), 1)
	wantProblems(t, r.Problems, `j0 is a test hook, and is left out`, `warning: Job/j1 .*left out`, `warning: Job/j2 .*left out`)
	r = build(t, app(files{"app/templates/hooks.yaml": text, "release.yaml": withApp +
		"allow: [{object: Job/j1, risk: hook}, {object: Job/j2, risk: hook}, {object: Job/j3, risk: hook}]\n"}))
	equal(t, "problems once they are allowed", len(r.Problems), 1)
}

func TestLookupIsReported(t *testing.T) {
	r := build(t, app(files{"app/templates/c.yaml": configMap("c", `v: "{{ len (lookup "v1" "Secret" "ns" "old") }}"`)}))
	equal(t, "value", configValue(t, r, "c", "v"), "0")
	wantProblems(t, r.Problems, "warning: app calls `lookup` for Secret/old \\(in templates/c.yaml\\)")
}

func TestRemoteReferencesAreNeverFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the build fetched %s", r.URL) }))
	defer server.Close()
	url := server.URL + "/x.yaml"

	for _, schema := range []string{`{"properties": {"a": {"$ref": "URL"}}}`, `{"$schema": "URL"}`} {
		r := build(t, app(files{"app/values.schema.json": strings.ReplaceAll(schema, "URL", url)}))
		wantProblems(t, r.Problems, `warning: the values of app were not checked, as its schema refers to http://`)
	}
	for _, field := range []string{
		`resources: [URL]`, `components: [URL]`, `patches: [{path: URL}]`, `patchesStrategicMerge: [URL]`, `crds: [URL]`,
		`openapi: {path: URL}`,
		`configMapGenerator: [{name: c, files: [key=URL]}]`, `replacements: [{path: URL}]`, `transformers: [plugin.yaml]`,
		`resources: [../inner]`,
	} {
		t.Run(field, func(t *testing.T) {
			refused(t, files{
				"release.yaml":             bare + "components: [{kustomize: k}]\n",
				"k/kustomization.yaml":     strings.NewReplacer("key=URL", `"key=`+url+`"`, "URL", `"`+url+`"`).Replace(field),
				"k/plugin.yaml":            "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: '" + url + "'}",
				"inner/kustomization.yaml": "resources: ['" + url + "']",
			}, `kustomization.yaml.*is a remote reference`)
		})
	}
	refused(t, files{"release.yaml": bare + "components: [{kustomize: k}]\n", "k/kustomization.yaml": "helmCharts: [{name: x}]"},
		`helmCharts would run`)
}

func TestAChartTooLargeForHelmIsReported(t *testing.T) {
	tree := app(nil)
	for i := range 4 {
		var noise strings.Builder
		for j := range 6000 {
			fmt.Fprintf(&noise, "%x", sha256.Sum256(fmt.Append(nil, i, j)))
		}
		tree[fmt.Sprintf("app/templates/%d.yaml", i)] = configMap(fmt.Sprint("c", i), "v: x"+noise.String())
	}
	wantProblems(t, build(t, tree).Problems, "warning: the chart is too large for `helm install`")
	delete(tree, "app/templates/0.yaml")
	delete(tree, "app/templates/1.yaml")
	equal(t, "problems of half of it", len(build(t, tree).Problems), 0)
}

func TestTheBuildChecksItsOutput(t *testing.T) {
	hostFile := func(path, content string) files {
		return files{"app/component.yaml": componentHead + fmt.Sprintf("hostFiles: [{path: %s, content: %q}]", path, content)}
	}
	object := func(text string) files { return files{"app/templates/o.yaml": text} }
	named := func(apiVersion, kind string) files {
		return object("{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: x}}")
	}
	for want, tree := range map[string]files{
		`o.yaml: .*unknown field "spec.replica"`:                   object(deployment("d", "a:1") + "  replica: 2\n"),
		`o.yaml: .*cannot unmarshal bool.*data`:                    object(configMap("c", "enabled: yes")),
		`line 2 of its output: not valid YAML`:                     object("a: b\nc: d: e"),
		`ConfigMap/default/c is in the release twice`:              object(configMap("c", "a: b") + "---\n" + configMap("c", "a: c")),
		`removed in 1.25; this release is for 1.30.*use batch/v1 `: named("batch/v1beta1", "CronJob"),
		`removed in 1.25.*pod-security`:                            named("policy/v1beta1", "PodSecurityPolicy"),
		`removed in 1.26.*use autoscaling/v2 `:                     named("autoscaling/v2beta2", "HorizontalPodAutoscaler"),
		`came with Kubernetes 1.33`:                                named("networking.k8s.io/v1", "ServiceCIDR"),
		`no kind Deploymnet in apps/v1`:                            named("apps/v1", "Deploymnet"),
		`a.service does not parse: line 1 comes before`:            hostFile("/etc/systemd/system/a.service", "ExecStart=/a\n"),
		`a.conf does not parse: line 2 is neither`:                 hostFile("/etc/systemd/system/a.service.d/a.conf", "[Service]\noops\n"),
		`no section \[Sevrice\]`:                                   hostFile("/etc/systemd/system/a.service", "[Sevrice]\nExecStart=/a\n"),
		`line 2 has a space after its backslash`: hostFile("/etc/systemd/system/a.service",
			"[Service]\nExecStart=/a \\ \n  --b=c\n"),
		`has no ExecStart`:              hostFile("/etc/systemd/system/a.service", "[Service]\nType=simple\n"),
		`a.toml does not parse: line 2`: hostFile("/a.toml", "a = 1\nb = \n"),
		`a.json does not parse`:         hostFile("/a.json", "{a: 1}"),
		`a.yaml does not parse`:         hostFile("/a.yaml", "a: [1"),
		`Pod/p: unknown field "spec.hostNetwrok"`: hostFile("/etc/kubernetes/manifests/p.yaml",
			"{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {hostNetwrok: true}}"),
	} {
		t.Run(want, func(t *testing.T) {
			tree["release.yaml"] = withApp + "labels: {kube_tag: v1.30.1}\n"
			refused(t, app(tree), want)
		})
	}
}

func TestKeysComeInOrder(t *testing.T) {
	r := build(t, app(files{
		"app/values.yaml": "m: {d: 1, b: 1, e: 1, a: 1, c: 1}",
		"app/templates/c.yaml": configMap("c", `v: {{ keys .Values.m | join "" }}{{ first (keys (omit .Values.m ")|")) }}`+
			`{{ range .Values.m | keys -}} {{ . }}{{ end }}`),
	}))
	equal(t, "value", configValue(t, r, "c", "v"), "abcdeaabcde")
}
