//go:build e2e

package gitops

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/test/internal/fakekubelet"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// movedChart has each kind of field that a build spells differently from Helm or Flux.
const movedChart = `{{- define "password" }}
{{- $stored := dig "data" "password" "" (lookup "v1" "Secret" .Release.Namespace "db") }}
{{- $_ := set .Values "password" (.Values.password | default $stored | default (randAlphaNum 24 | b64enc)) }}
{{- .Values.password }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data: {password: {{ include "password" . }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  colour: {{ .Values.colour }}
  helper.yaml: "image: images.example.com/team/helper:1\n"
{{- range $name, $kind := dict "web" "Deployment" "db" "StatefulSet" }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata: {name: {{ $name }}}
spec:
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata:
      labels: {app: {{ $name }}, helm.sh/chart: shop-{{ $.Chart.Version | replace "+" "_" }}}
      annotations:
        checksum/secret: {{ include "password" $ | sha256sum | quote }}
        checksum/settings: {{ $.Values.colour | sha256sum | quote }}
    spec:
      containers:
        - name: main
          image: {{ index $.Values.images $name }}
          envFrom: [{secretRef: {name: db}}]
          {{- with $.Values.args }}
          args: {{ toJson . }}
          {{- end }}
{{- end }}
`

const movedValues = "{colour: red, args: [--fast], images: {web: 'images.example.com/team/web:1', db: 'postgres:17'}}"

// A move takes a running chart to Waybill and back, by the commands in docs/moving.md.
type move struct {
	*scenario
	helm string
	// site is the site file, if the release has facts.
	site string
	// before and pods are what ran before the move.
	before snapshot
	pods   int
}

func newMove(s *scenario, helm string) *move {
	s.Write("shop/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
	s.Write("shop/templates/all.yaml", movedChart)
	s.Write("values.yaml", movedValues)
	return &move{scenario: s, helm: helm}
}

// release publishes a release of the chart, with more values and more components, and makes it $BUNDLE.
func (m *move) release(version, values, more string) {
	m.publish(m.buildFile(version, fmt.Sprintf(
		"base: none\ncomponents: [{chart: ../shop, namespace: %s, valuesFiles: [../values.yaml], values: {%s}}, %s]\n",
		m.name, values, more)))
	m.Env["BUNDLE"] = "oci://" + m.registry + "/k8s/" + m.name + "-bundle:" + version
}

// importRelease publishes the release that a folder's import gives, and makes it $BUNDLE.
func (m *move) importRelease(folder string) {
	m.OK("waybill import " + folder + " --out imported --name " + m.name + " --version 1.0.0")
	m.OK("waybill build imported/release.yaml --images-from oci://$UPSTREAM")
	m.publish(release{folder: "dist/" + m.name + "-1.0.0"})
	m.Env["BUNDLE"] = "oci://" + m.registry + "/k8s/" + m.name + "-bundle:1.0.0"
}

// follow runs a block of the guide, with the scenario's names.
func (m *move) follow(block string) {
	m.Helper()
	pairs := []string{
		"inventory-platform", "inventory-" + m.name, "--namespace shop", "--namespace " + m.name, "--for flux", "--for " + m.form,
	}
	if m.helm == tool.Main {
		pairs = append(pairs, "--take-ownership", "--take-ownership --server-side=false")
	}
	if m.site != "" {
		pairs = append(pairs, `"$BUNDLE"`, `"$BUNDLE" --site `+m.site)
	}
	m.Log(m.shell(m.helm, strings.NewReplacer(pairs...).Replace(m.commandsIn("moving.md", block))))
}

// settle restarts a workload as an operator might have, and then records what runs.
func (m *move) settle(more ...string) {
	m.shell(m.helm, "kubectl rollout restart deployment/web -n "+m.name+"; for w in deployment/web statefulset/db; do "+
		"kubectl rollout status $w -n "+m.name+"; done")
	m.before = m.snapshot(append(more, "Namespace $NAME", "Deployment web", "StatefulSet db", "Secret db", "ConfigMap settings")...)
	m.pods = len(m.kubelet.Pods(fakekubelet.Selector{}))
}

func (m *move) wantUntouched(when string) {
	m.Helper()
	if err := m.changedSince(m.before); err != nil {
		m.Fatalf("%s:\n%v", when, err)
	}
	if pods := m.kubelet.Pods(fakekubelet.Selector{}); len(pods) != m.pods {
		m.Fatalf("%s, the pod %s was created", when, pods[m.pods].Name)
	}
}

// moveFromHelm starts with a Helmfile, and moves to its import.
func moveFromHelm(s *scenario, helm string) {
	m := newMove(s, helm)
	m.Write("helmfile.yaml", "releases: [{name: shop, namespace: "+m.name+", chart: ./shop, values: [values.yaml]}]\n")
	m.shell(helm, "HELMFILE_UPGRADE_NOTICE_DISABLED=true "+tool.Path(m.T, "helmfile", "helmfile")+" sync")
	m.settle()
	m.Env["KUBECONFIG"] = m.Kubeconfig

	m.Log("The check finds what a release would change, add and remove.")
	m.Write("new.yaml", configMap("new", "1"))
	m.release("0.1.0", "colour: blue, args: null", "{manifests: ../new.yaml, namespace: "+m.name+"}")
	m.Exits(3, "waybill handover $BUNDLE", "changes   ConfigMap/"+m.name+"/settings: /data/colour", "creates   ConfigMap/"+m.name+"/new",
		"restarts  Deployment/"+m.name+"/web: /spec/template/metadata/annotations/checksum~1secret",
		"/spec/template/spec/containers/0/args\n")

	m.importRelease("helmfile.yaml")
	m.follow("check")
	m.wantUntouched("after the check")
	m.follow("from Helm")
	m.OK("waybill apply $BUNDLE", "keep their images' tags")
	m.wantUntouched("after the move")
	m.follow("back to Helm")
	m.wantUntouched("after the move back")
	m.Exits(3, "waybill apply $BUNDLE", "the Helm release "+m.name+"/shop owns")

	m.Log("After a second move, only the workload that a release changes gets its pinned image.")
	m.follow("check")
	m.follow("from Helm")
	m.shell(helm, "helm uninstall shop --namespace "+m.name)
	m.wantUntouched("after the second move")
	m.release("1.1.0", "images: {web: 'images.example.com/team/web:2'}", "")
	m.OK("waybill apply $BUNDLE")
	m.wantImages("images.example.com/team/web:2@sha256:", "postgres:17\n")
	m.OK("waybill apply $BUNDLE --no-keep")
	m.wantImages("web:2@sha256:", "docker.io/library/postgres:17@sha256:")
}

func (m *move) wantImages(images ...string) {
	m.Helper()
	got := m.shell(m.helm, "kubectl get deployments,statefulsets --no-headers -o custom-columns=:..image -n "+m.name)
	for _, want := range images {
		if !strings.Contains(got, want) {
			m.Errorf("no workload has the image %q:\n%s", want, got)
		}
	}
}

// moveFromFlux starts with a root that applies a Namespace, a HelmRelease, and a Kustomization that applies a Deployment.
// As after `flux bootstrap`, the root also applies itself.
func moveFromFlux(s *scenario) {
	m := newMove(s, tool.Main)
	m.Env["ROOT"], m.rollout = m.parentName(), false
	m.shell(m.helm, "helm package shop; helm push shop-1.0.0.tgz oci://$REGISTRY/charts --plain-http")
	m.create(m.T, "{apiVersion: v1, kind: Namespace, metadata: {name: "+m.name+"}}")
	cart := strings.Replace(deployment("cart", "1"), "{name: cart}", "{name: cart, namespace: "+m.name+"}", 1)
	apps := *s
	apps.name += "-apps"
	apps.commit(cart)
	root := m.engine.parent(m.parentName(), "oci://"+m.registry+"/clusters/"+m.name) + "---\n"
	old := root + m.engine.parent(apps.parentName(), "oci://"+m.registry+"/clusters/"+apps.name) + fmt.Sprintf(`---
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: shop, namespace: %[1]s}
spec: {interval: 10m, url: "oci://%[2]s/charts/shop", ref: {tag: 1.0.0}, insecure: true}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: %[1]s}
spec: {interval: 10m, chartRef: {kind: OCIRepository, name: shop}, values: %[3]s}
`, m.name, m.registry, movedValues)
	m.commit(old)
	m.awaitRelease(release{version: "its own HelmRelease"})
	m.settle("Deployment cart")
	m.Write("cart.yaml", cart)
	m.release("1.0.0", "", "{manifests: ../cart.yaml, namespace: "+m.name+"}")

	m.follow("check")
	m.follow("suspend")
	m.follow("adopt")
	m.Log("A root that is resumed before it has the commit prunes nothing when the commit comes.")
	m.follow("resume")
	m.reconcileWithin(0)
	m.commit(root + m.Read("platform.yaml"))
	m.resume()
	m.wantUntouched("after the move")
	if got := m.get("Deployment web").GetLabels()["kustomize.toolkit.fluxcd.io/name"]; !strings.HasPrefix(got, m.name+".prune-") {
		m.Errorf("after the move, web belongs to %q", got)
	}

	m.follow("suspend")
	m.commit(old)
	m.resume()
	m.wantUntouched("after the move back")
	web, cartNow := m.get("Deployment web"), m.get("Deployment cart")
	if web.GetLabels()["helm.toolkit.fluxcd.io/name"] != "shop" ||
		cartNow.GetLabels()["kustomize.toolkit.fluxcd.io/name"] != apps.parentName() {
		m.Errorf("after the move back, the labels are %v and %v", web.GetLabels(), cartNow.GetLabels())
	}

	m.release("1.1.0", "images: {web: 'images.example.com/team/web:2'}", "{manifests: ../cart.yaml, namespace: "+m.name+"}")
	next := m.OK("waybill gitops $BUNDLE --keep kept.yaml --for "+m.form, "keep nothing: Deployment/"+m.name+"/web\n")
	if strings.Contains(next, "team/web:1") || !strings.Contains(next, "postgres:17") {
		m.Errorf("the next release's file should keep the image of db, and not that of web:\n%s", next)
	}
}

// resume takes the guide's last two steps, after their commit.
func (m *move) resume() {
	awaitParent := func(i int, what string) {
		await(m.T, what, func() error {
			if !m.engine.hasSynced(m.syncObjects(0)[i], m.head) {
				return errors.New("it has an earlier one")
			}
			return nil
		})
	}
	awaitParent(0, "the source has the commit")
	m.follow("resume")
	awaitParent(1, "the root has applied the commit")
	if m.rootPrunes() {
		m.Error("the root prunes before the guide's last step")
	}
	m.follow("clean up")
	m.awaitRelease(release{version: "the commit"})
	m.reconcileAll()
	if annotations := m.root().GetAnnotations(); !m.rootPrunes() || annotations["kustomize.toolkit.fluxcd.io/reconcile"] != "" {
		m.Errorf("after the guide's last step, the root should prune and apply itself again; its annotations are %v", annotations)
	}
}

// root returns the Kustomization that the guide calls $ROOT.
func (m *move) root() *unstructured.Unstructured { return m.syncObjects(0)[1] }

func (m *move) rootPrunes() bool {
	prunes, _, err := unstructured.NestedBool(m.root().Object, "spec", "prune")
	m.Must(err)
	return prunes
}

// moves runs on a cluster of its own, since the guide suspends everything.
func moves(s *scenario) {
	for name, helm := range map[string]string{"helm3": tool.Previous, "helm4": tool.Main} {
		if s.form == "flux" {
			s.Run(name, func(t *testing.T) {
				runScenario(t, s.cluster, s.form, name, func(s *scenario) { moveFromHelm(s, helm) })
			})
		}
	}
	s.Run("flux", func(t *testing.T) { runScenario(t, s.cluster, s.form, "move", moveFromFlux) })
}
