package builds_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
	"github.com/waybill-dev/waybill/test/internal/objects"
)

func withOverlay(kustomization string, more files) files {
	tree := app(more)
	tree["release.yaml"] = withApp + "overlays: [./site]\nlabels: {container_infra_prefix: mirror.example.com/}\n"
	tree["site/kustomization.yaml"] = overlayHead + kustomization
	tree["app/templates/d.yaml"] = deployment("web", "r.example.com/web:1") + "---\n" + configMap("settings", "a: b")
	tree["app/component.yaml"] = componentHead + `hostFiles:
  - {path: /etc/app.yaml, content: "# a comment\nlimit: 1\nname: x\n"}
  - {path: /etc/app.toml, content: "limit = 1\n"}
  - {path: /etc/motd, content: "hello\n"}
`
	return tree
}

func TestOverlaysPatchObjectsAndHostFilesAlike(t *testing.T) {
	r := build(t, withOverlay(`resources: [new.yaml]
patches:
  - path: sidecar.yaml
  - target: {kind: ConfigMap, annotationSelector: waybill.dev/component=app}
    patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: any}, $patch: delete}"
  - target: {kind: HostFile, name: '/etc/app\..*', namespace: worker}
    patch: "- {op: replace, path: /spec/data/limit, value: 2}"
  - patch: |
      {apiVersion: waybill.dev/v1, kind: HostFile, metadata: {name: /etc/motd, namespace: worker}, spec: {content: bye, mode: "0600"}}
  - target: {kind: HostFile, name: /etc/motd, labelSelector: waybill.dev/role=control-plane}
    patch: "{apiVersion: waybill.dev/v1, kind: HostFile, metadata: {name: any}, $patch: delete}"
`, files{
		"site/sidecar.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n" +
			"spec: {template: {spec: {containers: [{name: sidecar, image: 'r.example.com/sidecar:2'}]}}}\n",
		"site/new.yaml": configMap("added", "a: b") + "---\n" +
			"{apiVersion: waybill.dev/v1, kind: HostFile, metadata: {name: /etc/site.conf}, spec: {content: site, roles: [worker], " +
			"restarts: [site.service]}}\n",
	}))

	equal(t, "app's objects", objectNames(t, r, "app"), []string{"Deployment/default/web"})
	equal(t, "the overlay's objects", objectNames(t, r, "overlay-site"), []string{"ConfigMap/default/added"})
	web := objects.Get[appsv1.Deployment](objects.Read(t, r), "Deployment", "web")
	equal(t, "annotations", len(web.Annotations), 0)
	wantMatch(t, web.Spec.Template.Spec.Containers[0].Image, `^mirror.example.com/sidecar:2@sha256:`)

	equal(t, "YAML", hostfiles.Fill(t, r, "worker", nil).Text("/etc/app.yaml"), "# a comment\nlimit: 2\nname: x\n")
	equal(t, "TOML", hostfiles.Fill(t, r, "worker", nil).Text("/etc/app.toml"), "limit = 2\n")
	wantMatch(t, hostfiles.Fill(t, r, "control-plane", nil).Text("/etc/app.yaml"), "^# a comment\nlimit: 1")
	worker, _ := r.NodeGroup("worker")
	equal(t, "files", worker.Files[2:], []bundle.File{
		{Path: "/etc/motd", Mode: 0o600, Component: "app"},
		{Path: "/etc/site.conf", Mode: 0o644, Component: "overlay-site", Restarts: []string{"site.service"}},
	})
	controlPlane, _ := r.NodeGroup("control-plane")
	equal(t, "the control plane's files", len(controlPlane.Files), 2)
}

func TestTransformersReachEveryObjectAndNoHostFile(t *testing.T) {
	r := build(t, withOverlay("namespace: moved\nlabels: [{pairs: {site: a}}]\nimages: [{name: r.example.com/web, newTag: '9'}]\n", nil))
	equal(t, "objects", objectNames(t, r), []string{"ConfigMap/moved/settings", "Deployment/moved/web"})
	equal(t, "labels", r.Objects(t)[0].GetLabels(), map[string]string{"site": "a"})
	equal(t, "image", r.Images[0].Source, "r.example.com/web:9")
	equal(t, "host file", hostfiles.Fill(t, r, "worker", nil).Text("/etc/motd"), "hello\n")

	refused(t, withOverlay("namespace: moved\npatches: [{target: {name: /etc/motd}, patch: '- {op: replace, path: /spec/content, value: "+
		"bye}'}]\n", nil),
		`kustomization.yaml:3: .*would also rename the overlay's host files`)
}

func TestAPatchThatMatchesNothingIsAnError(t *testing.T) {
	const change = `patch: "- {op: add, path: /spec/paused, value: true}"`
	for patch, want := range map[string]string{
		"{target: {kind: Deployment, name: wbe}, " + change +
			"}": `kustomization.yaml:4: error: the patch for Deployment wbe matches nothing.*did you mean web`,
		"{target: {labelSelector: tier=db}, " + change + "}":                               `tier=db matches nothing`,
		"{target: {kind: HostFile, name: /etc/motd, namespace: gpu}, " + change + "}":      `HostFile gpu /etc/motd matches nothing`,
		`patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: db}}"`:           `Deployment db matches nothing`,
		`{target: {name: web}, patch: "- {op: remove, path: /spec/gone}"}`:                 `kustomize failed.*gone`,
		`{target: {name: /etc/motd}, patch: "- {op: add, path: /spec/owner, value: x}"}`:   `unknown field "owner"`,
		`{target: {name: /etc/motd}, patch: "- {op: add, path: /spec/mode, value: 0644}"}`: `could be octal or decimal`,
	} {
		t.Run(want, func(t *testing.T) { refused(t, withOverlay("patches:\n  - "+patch+"\n", nil), want) })
	}
}

func TestAnOverlayMustBeAComponent(t *testing.T) {
	tree := withOverlay("", nil)
	tree["site/kustomization.yaml"] = "namePrefix: x\n"
	refused(t, tree, `release.yaml:7: .*must be a kustomize Component`)
}

func TestOverlaysWorkInAFolderWithAnyName(t *testing.T) {
	tree := files{}
	for name, content := range withOverlay("patches: [{path: ../site/a patch.yaml}]\n",
		files{"site/a patch.yaml": configMap("settings", "a: patched")}) {
		tree["my files (1)/"+name] = content
	}
	tree["release.yaml"] = head + "extends: ['my files (1)/release.yaml']\n"
	if got := configValue(t, build(t, tree), "settings", "a"); !strings.Contains(got, "patched") {
		t.Errorf("got %q", got)
	}
}

// An empty list of replacements makes the builder hand kustomize everything at once.
func TestBatchesGiveWhatOneRunGives(t *testing.T) {
	const kustomization = `resources: [new.yaml]
labels: [{pairs: {site: a}}]
patches:
  - target: {kind: ConfigMap, name: 'c.*7'}
    patch: "- {op: add, path: /data/seventh, value: 'yes'}"
  - target: {name: 'c.*9'}
    patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: any}, $patch: delete}"
  - patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: c100}, data: {named: 'yes'}}"
`
	more := files{
		"site/new.yaml":           configMap("c-added-7", "a: b"),
		"app/templates/many.yaml": "{{ range until 130 }}\n---\n" + configMap("c{{ . }}", "a: b") + "{{ end }}",
	}
	batched, whole := build(t, withOverlay(kustomization, more)), build(t, withOverlay(kustomization+"replacements: []\n", more))
	equal(t, "digest", batched.Digest, whole.Digest)
	equal(t, "objects", len(batched.Objects(t)), 130-13+3)
	equal(t, "patches", configValue(t, batched, "c127", "seventh")+configValue(t, batched, "c100", "named"), "yesyes")
}

func TestRenamingAnObjectUpdatesThoseThatReferToIt(t *testing.T) {
	r := build(t,
		withOverlay("patches: [{target: {name: settings}, patch: '- {op: replace, path: /metadata/name, value: renamed}'}]\n", files{
			"app/templates/pod.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {volumes: [{name: v, configMap: {name: " +
				"settings}}]}}",
		}))
	wantMatch(t, string(r.File(bundle.ObjectsFileName("app"))), `configMap:\n +name: renamed`)
}

func TestWhatAPatchLeavesAloneStaysAsWritten(t *testing.T) {
	const yaml, toml = "# top\nversion: 1.10 # why\nday: 2024-01-01\nmode: 0644\nold: yes\nlist:\n- 2.50\n", "day = 2024-01-01\n" +
		"ratio = 1.0\n"
	tree := withOverlay(`patches:
  - {target: {name: /same.yaml}, patch: "- {op: replace, path: /spec/mode, value: '0600'}"}
  - {target: {name: '/changed\..*'}, patch: "- {op: add, path: /spec/data/zone, value: 1}"}
  - {target: {name: /changed.yaml}, patch: "- {op: add, path: /spec/data/list/0, value: first}"}
`, nil)
	tree["app/component.yaml"] = componentHead + fmt.Sprintf(
		"hostFiles: [{path: /same.yaml, content: %q}, {path: /changed.yaml, content: %[1]q}, {path: /changed.toml, content: %q}]",
		yaml, toml)
	r := build(t, tree)
	equal(t, "a file with another mode", hostfiles.Fill(t, r, "worker", nil).Text("/same.yaml"), yaml)
	equal(t, "YAML", hostfiles.Fill(t, r, "worker", nil).Text("/changed.yaml"),
		strings.Replace(yaml, "list:\n", "list:\n- first\n", 1)+"zone: 1\n")
	equal(t, "TOML", hostfiles.Fill(t, r, "worker", nil).Text("/changed.toml"), toml+"zone = 1\n")
}

func TestReplacingAnnotationsKeepsAnObjectInItsComponent(t *testing.T) {
	for _, more := range []string{"", "namespace: moved\n"} {
		r := build(t, withOverlay(more+
			"patches: [{target: {name: web}, patch: '- {op: add, path: /metadata/annotations, value: {a: b}}'}]\n", nil))
		equal(t, "components", componentNames(r), []string{"app"})
	}
}

func TestPatchesMatchWhatKustomizeSeesAtTheirTurn(t *testing.T) {
	const change = `patch: "- {op: add, path: /data/patched, value: 'yes'}"`
	refused(t, withOverlay("namePrefix: p-\npatches: [{target: {name: p-settings}, "+change+"}]\n", nil), `p-settings matches nothing`)
	refused(t, withOverlay("labels: [{pairs: {a: b}}]\npatches: [{target: {labelSelector: a=b}, "+change+"}]\n", nil),
		`a=b matches nothing`)
	r := build(t, files{
		"release.yaml": bare + "components: [{kustomize: top}]\n",
		"top/kustomization.yaml": "resources: [../base]\nnameSuffix: -p\nnamespace: prod\n" +
			"patches: [{target: {name: x-a, namespace: base}, " + change + "}]\n",
		"base/kustomization.yaml": "resources: [a.yaml]\nnamePrefix: x-\nnamespace: base\n",
		"base/a.yaml":             configMap("a", "a: b"),
	})
	equal(t, "value", configValue(t, r, "x-a-p", "patched"), "yes")
}

func TestAMisspeltContainerIsAnError(t *testing.T) {
	refused(t, withOverlay(`patches: [{patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: `+
		`{containers: [{name: mian}]}}}}"}]`, nil),
		`the container "mian" has no image`)
}
