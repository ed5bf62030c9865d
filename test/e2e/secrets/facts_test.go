//go:build e2e

package secrets

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/shop"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// filled is what the facts of shop.Sites have made of a cluster.
type filled struct {
	Host, Motd, URL, Header string
	Replicas                int32
}

func (s site) wantFilled(want filled) {
	s.Helper()
	core, get := s.server.Client.CoreV1(), metav1.GetOptions{}
	settings, err := core.ConfigMaps(s.name).Get(s.Context(), "settings", get)
	s.check(err)
	db, err := core.Secrets(s.name).Get(s.Context(), "db", get)
	s.check(err)
	api, err := core.Secrets(s.name).Get(s.Context(), "api", get)
	s.check(err)
	web, err := s.server.Client.AppsV1().Deployments(s.name).Get(s.Context(), "web", get)
	s.check(err)
	got := filled{settings.Data["host"], settings.Data["motd"], string(db.Data["url"]), string(api.Data["header"]), *web.Spec.Replicas}
	if diff := cmp.Diff(want, got); diff != "" {
		s.Error(diff)
	}
}

// One digest reaches two sites, each with an API server of its own: one through `waybill apply`, and one through Helm.
func TestSiteFacts(t *testing.T) {
	r, path := shop.Sites(t, "shop"), toolPath(t)
	for name, test := range map[string]func(site){"apply": factsByApply, "helm": factsByHelm} {
		t.Run(name, func(t *testing.T) {
			dir := built.Tree(t, map[string]string{
				"token.txt":   "hunter-token\n",
				"values.yaml": "global: {facts: {domain: lima.example, motd: " + strconv.Quote(shop.Awkward) + "}}",
				"oslo.yaml": "apiVersion: waybill.dev/v1\nkind: Site\nfacts:\n  domain: oslo.example\n  replicas: 3\n  motd: " +
					strconv.Quote(shop.Awkward) + "\n  db_password: {env: PASSWORD}\n  token: {file: token.txt}\n",
			})
			s := site{t, apiserver.Start(t, apiserver.Options{}), dir, path, "shop"}
			s.check(registry.WriteFolder(t.Context(), filepath.Join(dir, "shop"), r.Artifact, r.ChartArtifact))
			s.check(os.WriteFile(filepath.Join(dir, "shop.tgz"), r.Chart, 0o644))
			test(s)
		})
	}
}

func TestFactThatBecomesSecret(t *testing.T) {
	release := func(version, facts, manifests string) string {
		return "{apiVersion: waybill.dev/v1, kind: Release, name: shop, version: " + version + ", base: none, facts: [" + facts +
			"], components: [{name: app, manifests: " + manifests + "}]}"
	}
	const secret = "apiVersion: v1\nkind: Secret\nstringData: {password: ((fact:password))}\n"
	s := site{t, apiserver.Start(t, apiserver.Options{}), built.Tree(t, map[string]string{
		"1.yaml":    release("1.0.0", "{name: password}", "app.yaml"),
		"2.yaml":    release("2.0.0", "{name: password, secret: true}", "app.yaml"),
		"3.yaml":    release("3.0.0", "", "none.yaml"),
		"app.yaml":  secret + "metadata: {name: a}\n---\n" + secret + "metadata: {name: b}\nimmutable: true\n",
		"none.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}",
	}), toolPath(t), "default"}
	const passwords = `kubectl get secrets a b -o go-template='{{ range .items }}{{ base64decode .data.password }},{{ end }}'`
	s.run("kubectl create namespace $NS-inventory; waybill build 1.yaml 2.yaml 3.yaml")
	s.run("waybill apply dist/shop-1.0.0 --fact password=hunter1")
	s.run("waybill apply dist/shop-2.0.0 2>&1", "): 2 configured\n")
	s.run("kubectl get configmaps -A -o yaml | grep -c hunter1 || echo none", "none")

	// No Secret changes unless all can.
	s.run("waybill apply dist/shop-2.0.0 --fact password=hunter2 2>&1 || echo exit $?; "+passwords,
		"default/b has to change, but is immutable", "exit 3", "hunter1,hunter1,")
	s.run("kubectl delete secret b; waybill apply dist/shop-2.0.0 --fact password=hunter2; "+passwords, "hunter2,hunter2,")

	// A Secret that is made at the site is never pruned, whatever it was before.
	s.run("waybill apply dist/shop-3.0.0; "+passwords, "hunter2,hunter2,")
}

func TestANewSecretFactRestartsThePodsThatHashIt(t *testing.T) {
	deployment := func(name, hashed string) string {
		return "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: " + name + "}\nspec:\n  selector: {matchLabels: {app: x}}\n" +
			"  template:\n    metadata: {labels: {app: x}, annotations: {checksum/secret: {{ sha256sum " + hashed + " | quote }} }}\n" +
			"    spec: {containers: [{name: main, image: registry.example.com/app:1}]}\n"
	}
	s := site{t, apiserver.Start(t, apiserver.Options{}), built.Tree(t, map[string]string{
		"shop.yaml": built.Header + "base: none\nfacts: [{name: password, secret: true}, {name: token, secret: true}]\n" +
			"components: [{chart: ./app, namespace: default, values: {password: ((fact:password)), token: ((fact:token))}}]\n",
		"app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
		"app/templates/app.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: app}\nstringData:\n" +
			"  password: {{ quote .Values.password }}\n  header: Bearer {{ .Values.token }}\n" +
			deployment("a", ".Values.password") + deployment("b", ".Values.token"),
	}), toolPath(t), "default"}
	build := func() {
		r, err := built.Input(t, builder.Input{File: filepath.Join(s.dir, "shop.yaml")})
		s.check(err)
		s.check(registry.WriteFolder(t.Context(), filepath.Join(s.dir, "shop"), r.Artifact, r.ChartArtifact))
		s.check(os.WriteFile(filepath.Join(s.dir, "shop.tgz"), r.Chart, 0o644))
	}
	// apply checks the generation of each Deployment.
	apply := func(facts, want string) {
		t.Helper()
		s.run("waybill apply shop --wait=false "+facts+
			"; kubectl get deployments -o jsonpath='generations:{range .items[*]} {.metadata.generation}{end}.'", "generations: "+want+".")
	}
	build()
	s.run("kubectl create namespace $NS-inventory")
	apply("--fact password=one --fact token=one", "1 1")
	apply("--fact password=one --fact token=one", "1 1")
	// Until a fact changes, the checksums are those of the release's chart.
	s.run(`sums() { grep -o 'checksum/secret: .*' | tr -d '"'; }; ` +
		"diff <(helm template shop.tgz | sums) <(kubectl get deployments -o yaml | sums)")
	apply("--fact password=two --dry-run", "1 1")
	apply("--fact password=two --fact token=one", "2 1")
	apply("", "2 1")
	apply("--fact token=two", "2 2")
	s.run("kubectl delete secret app")
	apply("--fact password=three --fact token=three", "3 3")

	s.run("sed -i 's/^  password:/  db-password:/' app/templates/app.yaml; rm -r shop")
	build()
	apply("", "3 3")
	s.run(`kubectl get secret app -o go-template='{{ range $k, $v := .data }}{{ $k }}={{ base64decode $v }},{{ end }}.'`,
		"db-password=three,header=Bearer three,.")
}

func factsByApply(s site) {
	const apply = "waybill apply shop --no-hooks 2>&1 "
	run := func(script string, phrases ...string) { s.Helper(); s.run("{ "+script+"; } | tee -a log", phrases...) }
	run("kubectl create namespace shop-inventory; "+apply+"--fact replicas=0 || echo exit $?",
		"replicas is not valid", "domain (dns) is missing", "db_password is missing", "token is missing", "exit 2")
	run("PASSWORD=hunter1 "+apply+"--site oslo.yaml --dry-run -o json; kubectl get secrets -n shop", "No resources")
	run("PASSWORD=hunter1 " + apply + "--site oslo.yaml")
	want := filled{"shop.oslo.example", shop.Awkward, "postgres://app:hunter1@shop.oslo.example", "Bearer hunter-token for 8080", 3}
	s.wantFilled(want)

	run(apply, "as in the last apply", "6 unchanged")
	run(apply+"--site oslo.yaml", "PASSWORD is empty or not set", "6 unchanged")
	s.wantFilled(want)

	// The password is read back from its own key. The token has no key of its own.
	run(apply + "--fact domain=bergen.example")
	want.Host, want.URL = "shop.bergen.example", "postgres://app:hunter1@shop.bergen.example"
	run(apply+"--fact port=81 || echo exit $?", "the key header of the Secret shop/api cannot change without it", "exit 2")
	s.wantFilled(want)

	run("NEW=hunter2 "+apply+"--fact port=81 --fact-file token=token.txt --fact-env db_password=NEW", "changes in password, url")
	want.URL, want.Header = "postgres://app:hunter2@shop.bergen.example", "Bearer hunter-token for 81"
	s.wantFilled(want)

	seen := tool.Output(s, s.command("cat log; kubectl get configmaps,deployments,leases -A -o yaml; "+
		"kubectl get secrets -A -o jsonpath='{.items[*].metadata}'"))
	if strings.Contains(seen, "hunter") || strings.Contains(seen, base64.StdEncoding.EncodeToString([]byte("hunter"))) {
		s.Errorf("a secret fact is outside the Secrets' data:\n%s", seen)
	}
}

func factsByHelm(s site) {
	const secrets = "waybill secrets shop --fact domain=lima.example "
	s.run("P=hunter1 " + secrets + "--fact-env db_password=P --fact-file token=token.txt | kubectl apply --server-side -f -")
	s.run("helm install shop shop.tgz --no-hooks -f values.yaml --set global.facts.replicas=2")
	want := filled{"shop.lima.example", shop.Awkward, "postgres://app:hunter1@shop.lima.example", "Bearer hunter-token for 8080", 2}
	s.wantFilled(want)

	s.run("kubectl get secrets -A -o yaml | P=hunter2 " + secrets + "--fact-env db_password=P --from - | kubectl apply --server-side -f -")
	want.URL = "postgres://app:hunter2@shop.lima.example"
	s.wantFilled(want)
}
