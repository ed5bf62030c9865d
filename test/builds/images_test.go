package builds_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
)

func TestImagesAreFoundWhereverTheyStand(t *testing.T) {
	r := build(t, app(files{
		"release.yaml": bare + `labels: {container_infra_prefix: m.example.com/k8s}
images: [up.example.com/extra:1]
components:
  - path: app
    images: [up.example.com/in-arg:1, up.example.com/any-tag]
    imagePaths: [{kind: Database, path: spec.members.runs}]
    ignoreImages: [up.example.com/ignored]
`,
		"app/component.yaml": componentHead + `images: {unit: "up.example.com/in-unit:1"}
hostFiles:
  - {path: /etc/run.sh, content: "podman run ${IMAGE:-{{ .Values.images.unit }}}.", roles: [worker]}
  - {path: /etc/kubernetes/manifests/p.yaml, roles: [control-plane],
     content: "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: static}]}}"}
`,
		"app/templates/all.yaml": `apiVersion: batch/v1
kind: CronJob
metadata: {name: cron}
spec:
  jobTemplate:
    spec:
      template:
        spec:
          initContainers: [{name: i, image: nginx}]
          containers:
            - name: c
              image: library/redis:7
              args: [--any=up.example.com/any-tag:5, --helper=up.example.com/in-arg:1, --server=redis:6379,
                     nginx, "https://up.example.com/in-arg:1"]
              env: [{name: A, value: "docker.io/library/redis:7,up.example.com/alike:2 up.example.com/ignored:3"}]
          volumes: [{name: v, image: {reference: "up.example.com/volume:1"}}]
---
apiVersion: example.com/v1
kind: Database
metadata: {name: db}
spec:
  members: [{runs: "up.example.com/at-path:1"}]
  podTemplate: {spec: {containers: [{name: c, image: "up.example.com/in-custom:1"}]}}
---
` + configMap("c", "script: |\n    first\n    redis:7\n    up.example.com/in-arg:10"),
	}))

	users := map[string]string{}
	for _, image := range r.Images {
		users[image.Source] = strings.Join(image.UsedBy, ", ")
		wantMatch(t, image.Reference, `^m.example.com/k8s/`+image.Path+`:\w+@sha256:[0-9a-f]{64}$`)
	}
	const cron = "app: CronJob/default/cron"
	equal(t, "images", users, map[string]string{
		"docker.io/library/nginx:latest": cron, "docker.io/library/redis:7": "app: ConfigMap/default/c, " + cron,
		"docker.io/library/static:latest": "app: /etc/kubernetes/manifests/p.yaml", "up.example.com/in-unit:1": "app: /etc/run.sh",
		"up.example.com/in-arg:1": cron, "up.example.com/any-tag:5": cron, "up.example.com/volume:1": cron,
		"up.example.com/extra:1": "images",
		"up.example.com/alike:2": cron, "up.example.com/in-arg:10": "app: ConfigMap/default/c",
		"up.example.com/at-path:1": "app: Database/default/db", "up.example.com/in-custom:1": "app: Database/default/db",
	})
	objects := string(r.File(bundle.ObjectsFileName("app")))
	equal(t, "what keeps its upstream name",
		regexp.MustCompile(`\S*up\.example\.com/[\w:-]+|redis:6379|- nginx`).FindAllString(objects, -1), []string{
			"redis:6379", "- nginx", "https://up.example.com/in-arg:1", "up.example.com/ignored:3",
		})
	wantMatch(t, hostfiles.Fill(t, r, "worker", nil).Text("/etc/run.sh"), `:-m.example.com/k8s/in-unit:1@sha256:\w+}\.$`)
	wantMatch(t, hostfiles.Fill(t, r, "control-plane", nil).Text("/etc/kubernetes/manifests/p.yaml"),
		`m.example.com/k8s/static:latest@sha256:`)
	equal(t, "problems", len(r.Problems), 0)

	controlPlane, _ := r.NodeGroup("control-plane")
	equal(t, "the control plane's images", len(controlPlane.Images), 1)
	worker, _ := r.NodeGroup("worker")
	equal(t, "the worker's images", len(worker.Images), len(r.Images)-1)
}

func TestPrefixLayouts(t *testing.T) {
	tree := app(files{"app/templates/d.yaml": deployment("d", "up.example.com:5000/team/web:1")})
	for labels, want := range map[string]string{
		"": "up.example.com:5000/team/web:1 up.example.com-5000/team/web",
		"container_infra_prefix=m.example.com/k8s/": "m.example.com/k8s/web:1 web",
		"container_infra_prefix=m.example.com/k8s// container_infra_layout=path": "m.example.com/k8s/up.example.com-5000/team/web:1 " +
			"up.example.com-5000/team/web",
	} {
		image := build(t, tree, strings.Fields(labels)...).Images[0]
		equal(t, labels, strings.TrimSuffix(image.Reference, "@"+image.Digest)+" "+image.Path, want)
	}
}

func TestTwoThingsWithOneNameAreAnError(t *testing.T) {
	const release = bare + "labels: {container_infra_prefix: m.example.com/}\n"
	tree := files{"release.yaml": release + "images: [quay.io/calico/node:v3, 'node:22', a.example.com/platform:1]\n"}
	refused(t, tree, `quay.io/calico/node and docker.io/library/node would both be m.example.com/node.*container_infra_layout=path`,
		`a.example.com/platform and the release's chart`)
	equal(t, "images in the path layout", len(build(t, tree, "container_infra_layout=path").Images), 3)
}

func TestOnePlatformPinsItsOwnManifest(t *testing.T) {
	index, platforms, _ := built.Source{}.ResolveImage(t.Context(), "a.example.com/x:1")
	release := func(list string) files {
		return files{"release.yaml": bare + "images: [a.example.com/x:1]\nplatforms: " + list + "\n"}
	}
	one := build(t, release("[linux/arm64]")).Images[0]
	equal(t, "one platform", []string{one.Digest, one.Index}, []string{platforms["linux/arm64/v8"], index})
	equal(t, "two platforms", build(t, release("[linux/arm64, linux/amd64]")).Images[0].Digest, index)
	refused(t, release("[linux/s390x]"), `release.yaml:7: .*a.example.com/x:1 has no linux/s390x; it has linux/amd64, linux/arm64/v8`)
}

func TestAnImageThatIsPinnedAlreadyKeepsItsDigest(t *testing.T) {
	digest, _, _ := built.Source{}.ResolveImage(t.Context(), "another")
	r := build(t, app(files{
		"app/templates/d.yaml": deployment("a", "a.example.com/x:1@"+digest) + "---\n" + deployment("b", "a.example.com/y@"+digest),
	}),
		"container_infra_prefix=m.example.com/")
	equal(t, "references", []string{r.Images[0].Reference, r.Images[1].Reference},
		[]string{"m.example.com/x:1@" + digest, "m.example.com/y@" + digest})
	refused(t, app(files{"app/templates/d.yaml": deployment("a", "Not An Image")}), `d.yaml: .*"Not An Image" is not an image's name`)
}
