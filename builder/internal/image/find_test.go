package image

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/yamlfile"
)

const standInDigest = "sha256:0000000000000000000000000000000000000000000000000000000000000001"

type failer interface {
	Helper()
	Fatal(...any)
}

// search reads one object. Without a kind, the text is the spec of a custom resource.
func search(t failer, text string) (*object.Object, *Found) {
	t.Helper()
	if !strings.HasPrefix(text, "kind:") {
		text = "kind: Widget\nspec:\n  " + strings.ReplaceAll(text, "\n", "\n  ")
	}
	if !strings.Contains(text, "\nmetadata:") {
		text += "\nmetadata: {name: a}"
	}
	objects, problems := object.Parse("test", "apiVersion: example.com/v1\n"+text)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	found, problems := Find(Search{Objects: objects, Exceptions: func(string) release.Exceptions { return release.Exceptions{} }})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return objects[0], found
}

func names(found *Found) string {
	var all []string
	for _, use := range found.Uses() {
		all = append(all, strings.TrimPrefix(strings.TrimPrefix(use.String(), "docker.io/"), "library/"))
	}
	return strings.Join(all, " ")
}

func rewrite(t failer, found *Found, naming bundle.Naming) {
	t.Helper()
	images := map[Reference]bundle.Image{}
	for _, use := range found.Uses() {
		images[use.Reference] = naming.Image(use.Source(), standInDigest)
	}
	if _, problems := found.Rewrite(images, naming); len(problems) > 0 {
		t.Fatal(problems)
	}
}

func inText(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return "config: " + string(quoted)
}

func TestWhatIsAnImage(t *testing.T) {
	for text, want := range map[string]string{
		`anything: a.example.com/x:1`:                                         "a.example.com/x:1",
		`anything: [registry:5000/x:1, localhost/y:1, 10.0.0.1:5000/z:1]`:     "10.0.0.1:5000/z:1 localhost/y:1 registry:5000/x:1",
		`anything: x@` + standInDigest:                                        "x@" + standInDigest,
		`url: docker://a.example.com/x:1`:                                     "a.example.com/x:1",
		`sidecars: "logs:a.example.com/x:1"`:                                  "a.example.com/x:1",
		`args: [--engine-image, org/x:1, --helperImage=busybox, -image, y:2]`: "busybox:latest y:2 org/x:1",
		`env: [{name: CSI_IMAGE, value: "org/x:1"}]`:                          "org/x:1",
		`env: [{name: RELATED_IMAGE_db, value: postgres}]`:                    "postgres:latest",
		`env: [{name: IMAGE_DB, value: "postgres:16"}]`:                       "postgres:16",
		`env: [{name: KAFKA_IMAGES, value: "4.1=org/k:1\n4.2=org/k:2\n"}]`:    "org/k:1 org/k:2",
		`{image: busybox, db: {dockerImage: org/db}}`:                         "busybox:latest org/db:latest",
		`images: {helper: "busybox:1", other: org/x}`:                         "busybox:1 org/x:latest",
		`images: [busybox, "org/x:1"]`:                                        "busybox:latest org/x:1",
		`images: [{name: "org/x:1"}]`:                                         "org/x:1",
		`images.txt: "# helpers\nbusybox:1\norg/x:2\n"`:                       "busybox:1 org/x:2",
		`volumes: [{name: v, image: {reference: data}}]`:                      "data:latest",
		`{image: "redis:7", note: "start redis:7 first"}`:                     "redis:7",
		`template: {metadata: {annotations: {a.io/b: "a.example.com/x:1"}}}`:  "a.example.com/x:1",
		`machine: {containerDisk: {image: org/cirros}}`:                       "org/cirros:latest",
		`query: {image: "org/x:1", SUMMARY_IMAGE: busybox}`:                   "busybox:latest org/x:1",
		`nodeAgent: {poolSize: 2, image: org/x, version: v1}`:                 "org/x:v1",
		`gitSync: {repository: a.example.com/git-sync, tag: v4}`:              "a.example.com/git-sync:v4",
		`nodePlugin: {image: "org/x:1"}`:                                      "org/x:1",

		`{repository: a.example.com/vendor, image: driver, version: 7.2.1}`: "a.example.com/vendor/driver:7.2.1",

		`{registry: a.example.com, repository: org/x, tag: v1}`:                                           "a.example.com/org/x:v1",
		`{registry: a.example.com, repository: org, name: x, tag: v1}`:                                    "a.example.com/org/x:v1",
		`{repository: a.example.com/org, name: x, version: v1}`:                                           "a.example.com/org/x:v1",
		`{registry: a.example.com/, image: "x:1"}`:                                                        "a.example.com/x:1",
		`{repository: org/x, tag: 1.20}`:                                                                  "org/x:1.20",
		`{registry: "", repository: busybox, tag: "1.36"}`:                                                "busybox:1.36",
		`{repository: org/x, version: v1}`:                                                                "org/x:v1",
		`{name: a.example.com/org/x, version: v1}`:                                                        "a.example.com/org/x:v1",
		`params: [{name: builder-image, type: string, default: "org/x:1"}, {name: zone, default: "a:1"}]`: "org/x:1",
		`params: [{name: image-repo, default: a.example.com/x}, {name: image-tag, default: v1}]`:          "a.example.com/x:v1",
		`{image: org/x, tag: v1}`:                                                                         "org/x:v1",
		`{baseImage: a.example.com/x, version: v1}`:                                                       "a.example.com/x:v1",
		`{image: "a.example.com/x:1", version: v2}`:                                                       "a.example.com/x:1",
		`{image: org/x, version: ">= 2"}`:                                                                 "",
		`image: {name: org/x, tag: v1, pullPolicy: always}`:                                               "org/x:v1",
		`image: {registry: a.example.com, namespace: org, name: x, tag: v1}`:                              "a.example.com/org/x:v1",
		`image: {repository: org/x, digest: "` + standInDigest + `"}`:                                     "org/x@" + standInDigest,

		`{repository: a.example.com/o, image: x, version: "` + standInDigest + `"}`: "a.example.com/o/x@" + standInDigest,

		`sidecars: [{name: logs, repository: org/x, tag: v1}]`:                      "org/x:v1",
		`{name: main, repository: a.example.com/org/x, tag: v1}`:                    "a.example.com/org/x:v1",
		`{aRepository: org/a, aTag: v1, bImage: org/b, bImageTag: v2}`:              "org/a:v1 org/b:v2",
		`args: [--image-repository=org/x, --image-tag, v1]`:                         "org/x:v1",
		`env: [{name: X_IMAGE_REPO, value: org/x}, {name: X_IMAGE_TAG, value: v1}]`: "org/x:v1",
		`{a.io/proxy-image: a.example.com/proxy, a.io/proxy-version: v1}`:           "a.example.com/proxy:v1",

		`{global: {hub: a.example.com/o, tag: v1, proxy: {image: p}}, pilot: {image: q}}`: "a.example.com/o/p:v1 a.example.com/o/q:v1",

		`{a: {repository: a.example.com/o, image: x, version: v1}, unfinished: {image: other}}`: "a.example.com/o/x:v1",
		`{repository: "https://a.example.com/x.git", image: "golang:1"}`:                        "golang:1",
		`{repository: org/source, image: "golang:1"}`:                                           "golang:1",

		inText("helper:\n  image: busybox\n"):                                       "busybox:latest",
		inText("a: 1\n---\nimage:\n  repository: org/x\n  tag: v1\n"):               "org/x:v1",
		inText("a: &i org/x:1\nb: {image: *i}\n"):                                   "org/x:1",
		inText("a: &i {repository: org/x, tag: v1}\nb: {<<: *i, tag: v2}\n"):        "org/x:v1 org/x:v2",
		inText(`{"inner": "{\"\ud83d\ude00\": 1, \"image\": \"org\\/x:1\"}"}`):      "org/x:1",
		inText("{{ if .A }}\nimage: busybox:1\n{{ end }}\n"):                        "busybox:1",
		inText("{{ if .A }}\n- name: X_IMAGE\n  value: org/x:1\n{{ end }}\n"):       "org/x:1",
		inText("[plugin]\nsandbox_image = \"org/x:1\"\n"):                           "org/x:1",
		inText("[image]\nrepository = \"org/x\"\ntag = \"v1\"\n"):                   "org/x:v1",
		inText("set -e\nexport IMAGE=busybox\nrun ${HELPER_IMAGE:-org/x:1}\n"):      "busybox:latest org/x:1",
		inText("exec tool --helper-image org/x:1 --image=org/y:2 --server db:5432"): "org/x:1 org/y:2",
		inText("a.b 1\ncontainer.image  org/x:1\n"):                                 "org/x:1",
		inText("helper_image org/x:1"):                                              "org/x:1",
		inText("<a><image>org/x:1</image></a>"):                                     "org/x:1",

		"kind: Pod\nmetadata: {name: a, annotations: {a.io/b: 'a.example.com/x:1'}}":                    "a.example.com/x:1",
		"kind: Namespace\nmetadata: {name: a, annotations: {a.io/proxyImage: 'org/x:1'}}":               "org/x:1",
		"kind: Secret\ndata: {a: " + base64.StdEncoding.EncodeToString([]byte("image: org/x:1")) + "}":  "org/x:1",
		"kind: CustomResourceDefinition\nspec: {properties: {image: {default: 'org/x:1', type: text}}}": "org/x:1",
	} {
		if _, found := search(t, text); names(found) != want {
			t.Errorf("found %q, want %q, in:\n%s", names(found), want, text)
		}
	}
}

func TestWhatOnlyLooksLikeAnImageStaysAsItIs(t *testing.T) {
	for _, text := range []string{
		`args: [--redis=redis:6379, db.example.com:5432/orders, "cache.example.com:6379/0", "user:word@db.example.com:5432/orders"]`,
		`args: ["postgres://db.example.com:5432/a:b", "https://a.example.com/x:1", "oci://a.example.com/x:1", "git@github.com:org/x.git"]`,
		`args: [nfs.example.com:/export, "10.0.0.0/8:53", "./conf.d/a:ro", "github.com/org/x/main.go:12", apps/v1, cert-manager.io/v1]`,
		`args: ["--register-with-taints=example.com/gpu:NoSchedule", "kubernetes.io/os:linux", "--node-selector=example.com/zone:east"]`,
		`args: [--registry=txt, --image-pull-policy, always, --pull-image=true, --image-gc-high-threshold=85, --image-server=glance:9292]`,
		`{imagePullPolicy: always, imagePullSecrets: [registry], imageFormat: raw, IMAGE_RENDERER: "renderer:8081", imageTag: latest}`,
		`containers: [{image: "a.example.com/*"}, {image: "!*:latest"}, {image: "?*:?*"}, {image: "{{ request.image }}"}, {image: auto}]`,
		`patterns: ["a.example.com/x:1.*", "!a.example.com/x:1", "*.example.com/x:1", "^a.example.com/x:v1$", "a.example.com/x:v?"]`,
		`a: [{image: "a.example.com/x:$(TAG)"}, {image: "a.example.com/x:v{{ .Tag }}"}, {image: "$REGISTRY/x:1"}, {image: "{{ .R }}/x:1"}]`,
		`a: [{image: "a.example.com/x:1-${V}"}, {image: "a.example.com/x:%s"}, {image: "a.example.com/x:<tag>"}]`,
		`a: [{image: org/x, tag: "{{ .Tag }}"}, {registry: "$(REGISTRY)", image: x, tag: v1}, {repository: "${R}", image: x, version: v1}]`,
		`a: [{image: ubuntu-22.04}, {image: ubuntu-2204}, {image: ami-abcdef}, {image: cirros, flavor: small}, {vmImage: flatcar}]`,
		`a: [{image: projects/p/global/images/i}, {bootDisk: {image: debian-cloud/debian-11}}, ` +
			`{machine: {image: {name: linux, version: "1.2"}}}]`,
		`a: [{image: logo.png}, {image: img/logo.svg}, {image: /var/a}, {image: "https://a.example.com/a"}, {rbd: {image: volume}}]`,
		`a: [{name: redis, repository: "https://charts.example.com", version: 1.0.0}, ` +
			`{chart: x, repository: a.example.com/charts, version: v1}]`,
		`a: [{repository: github.com/org/x, tag: v1}, {git: {repository: org/x, tag: v1}}, {name: example.com/module, version: v1}]`,
		`env: [{name: GIT_REPO, value: org/x}, {name: GIT_TAG, value: v1}, {name: SCHEMA_REGISTRY, value: "a.example.com:8081"}]`,
		`{selector: {matchLabels: {image: web}}, description: "such as a.example.com/x:1", expr: "up{image=\"web:1\"}"}`,
		`{allowedImages: [a.example.com/team], exemptImages: [org/x], watches: "example.com/v1beta1:Widget"}`,
		`template: {metadata: {labels: {image: web}}}`,
		inText("# image: a.example.com/x:1\nimage: \"\"\n"),
		inText("def show():\n    image = picture\n    return image\n"),
		inText("body {\n  background-image: none;\n}\n"),
		inText("echo the image: was pulled\n"),
		"kind: OpenStackMachineTemplate\nspec: {image: flatcar}",
		"kind: Deployment\nmetadata: {name: a, annotations: {kubernetes.io/change-cause: 'set a.example.com/x:1'}}",
		"kind: CustomResourceDefinition\nspec: {properties: {image: {description: 'a.example.com/x:1', example: 'a.example.com/x:1'}}}",
		inText("kind: CustomResourceDefinition\nspec: {properties: {image: {description: a.example.com/x:1}}}"),
	} {
		if _, found := search(t, text); names(found) != "" {
			t.Errorf("found %s in:\n%s", names(found), text)
		}
	}
}

func TestASplitNameMovesAndKeepsItsTag(t *testing.T) {
	byPath, flat := bundle.Naming{Prefix: "m.io/p/", Layout: bundle.PathLayout}, bundle.Naming{Prefix: "m.io/p/", Layout: bundle.FlatLayout}
	for _, c := range []struct {
		naming     bundle.Naming
		text, want string
	}{
		{
			bundle.Naming{Layout: bundle.PathLayout},
			"registry: docker.io\nrepository: x\ntag: v1",
			"registry: docker.io\nrepository: x\ntag: v1",
		},
		{byPath, "registry: docker.io\nrepository: x\ntag: v1", "registry: m.io/p/docker.io/library\nrepository: x\ntag: v1"},
		{byPath, "repository: org/x # ours\ntag: 1.20", "repository: m.io/p/docker.io/org/x # ours\ntag: 1.20"},
		{byPath, "registry: 'a.io:5000/'\nimage: o/x:1", "registry: 'm.io/p/a.io-5000/'\nimage: o/x:1"},
		{flat, "registry: a.io\nrepository: o/x\ntag: v1", "registry: m.io/p\nrepository: x\ntag: v1"},
		{flat, "[image]\nname = o/x\nversion = 2\n", "[image]\nname = m.io/p/x\nversion = 2\n"},
		{
			byPath, "registry: docker.io\na: {image: 'x:1'}\nb: {image: 'o/y:1'}",
			"registry: m.io/p/docker.io\na: {image: 'library/x:1'}\nb: {image: 'o/y:1'}",
		},
		{
			flat, "repository: a.io/x\nsha: " + strings.Repeat("a", 64),
			"repository: m.io/p/x\nsha: " + strings.TrimPrefix(standInDigest, "sha256:"),
		},
	} {
		o, found := search(t, inText(c.text))
		rewrite(t, found, c.naming)
		if diff := cmp.Diff(c.want, yamlfile.GetText(o.Node, "spec", "config")); diff != "" {
			t.Error(diff)
		}
	}
}

// nest wraps text in a document of any style, beside things that a writer would not keep.
func nest(t *rapid.T, key, text string) string {
	styles := []yaml.Style{0, yaml.DoubleQuotedStyle, yaml.SingleQuotedStyle, yaml.LiteralStyle, yaml.FoldedStyle}
	style, anchor := rapid.SampledFrom(styles).Draw(t, "style"), rapid.SampledFrom([]string{"", "x"}).Draw(t, "anchor")
	noise := rapid.StringOfN(rapid.RuneFrom([]rune("aé世'\"\\\t #&<")), 0, 8, -1).Draw(t, "noise")
	if rapid.Bool().Draw(t, "json") {
		encoded, err := json.Marshal(map[string]string{"a": noise, key: text})
		if err != nil {
			t.Fatal(err)
		}
		return string(encoded)
	}
	root := yamlfile.NewMap()
	yamlfile.Set(root, yamlfile.NewText(noise), "a")
	yamlfile.Set(root, &yaml.Node{Kind: yaml.ScalarNode, Value: text, Style: style, Anchor: anchor}, key)
	encoded, err := yaml.Marshal(root)
	if err != nil {
		t.Fatal(err)
	}
	document := "#  org/app:1  é\n" + string(encoded)
	if rapid.Bool().Draw(t, "crlf") {
		document = strings.ReplaceAll(document, "\n", "\r\n")
	}
	return document
}

func TestRewritingChangesNoOtherByte(t *testing.T) {
	naming := bundle.Naming{Prefix: "m.io/p/", Layout: bundle.FlatLayout}
	rapid.Check(t, func(t *rapid.T) {
		text := nest(t, "image", "org/app:1")
		for i := range rapid.IntRange(0, 3).Draw(t, "depth") {
			text = nest(t, fmt.Sprint("level", i), text)
		}
		o, found := search(t, inText(text))
		rewrite(t, found, naming)
		at := strings.LastIndex(text, "org/app:1")
		want := text[:at] + "m.io/p/app:1@" + standInDigest + text[at+len("org/app:1"):]
		if diff := cmp.Diff(want, yamlfile.GetText(o.Node, "spec", "config")); diff != "" {
			t.Fatal(diff)
		}
	})
}

func FuzzAnyTextIsReadAndRewritten(f *testing.F) {
	for _, seed := range []string{
		"image: &a !!str \"org\\x2fx:\\\n 1\"", "registry: a.io\nimage: x\ntag: 1", "\ufeff{\"image\":\"x:1\"}", "--image x\\n:",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		root := yamlfile.NewMap()
		yamlfile.Set(root, yamlfile.NewText(text), "data", "config")
		none := func(string) release.Exceptions { return release.Exceptions{} }
		found, _ := Find(Search{Objects: []*object.Object{{Node: root}}, Exceptions: none})
		images, naming := map[Reference]bundle.Image{}, bundle.Naming{Prefix: "m.io/", Layout: bundle.PathLayout}
		for _, use := range found.Uses() {
			images[use.Reference] = naming.Image(use.Source(), standInDigest)
		}
		_, _ = found.Rewrite(images, naming) // only the text is judged
		if got := yamlfile.GetText(root, "data", "config"); (got == text) != (len(images) == 0) {
			t.Errorf("with %d images, %q became %q", len(images), text, got)
		}
	})
}
