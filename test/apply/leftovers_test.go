package apply_test

import (
	"context"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/ssa/utils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/test/errkind"
)

func TestClaimOfAPodThatHasYetToEnd(t *testing.T) {
	next := app("3", statefulSet("1Gi", "replicas: 1, "+deletesClaims))
	for name, prepare := range map[string]func(*site){
		"scaled down": func(s *site) {
			s.apply(app("1", statefulSet("1Gi", "replicas: 3")), options{})
			s.apply(app("2", statefulSet("1Gi", "replicas: 1")), options{})
		},
		"orphaned": func(*site) {},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				prepare(s)
				s.create("controller", claim("data-db-0")+claim("data-db-1")+claim("data-db-2")+object("v1", "Pod", "db-2", ""))
				s.refuse(next, options{}, errkind.Refused, "use DeleteClaims default/data-db-2")
				s.apply(next, options{DeleteClaims: []string{"default/data-db-2"}, DryRun: true})
				s.delete("Pod/db-2")
				s.apply(next, options{})
			})
		})
	}
}

func TestClaimOfAScaleDownThatTheControllerHasNotSeen(t *testing.T) {
	onSite(t, func(s *site) {
		s.apply(app("1", statefulSet("1Gi", "replicas: 2")), options{})
		s.create("controller", claim("data-db-1"))
		s.mark(s.stuck, "db", true)
		s.apply(app("2", statefulSet("1Gi", "replicas: 1")), options{NoWait: true})
		s.refuse(app("3", statefulSet("1Gi", "replicas: 1, "+deletesClaims)), options{}, errkind.Refused, "default/data-db-1")
	})
}

func TestFailureCountsWhereNothingIsWaitedFor(t *testing.T) {
	barePod := object("v1", "Pod", "migrate", `spec: {restartPolicy: Never, containers: [{name: main, image: "`+image+`"}]}`)
	for kind, task := range map[string]string{"Job": job("migrate", ""), "Pod": barePod} {
		for _, lacking := range []string{"node", "Secret"} {
			t.Run(kind+" with no "+lacking, func(t *testing.T) {
				onSite(t, func(s *site) {
					r := app("1", task)
					r.components = append(r.components, component{name: "next", objects: configMap("next", "")})
					s.mark(s.failing, "migrate", true)
					s.refuse(r, options{}, errkind.Failed, "migrate: it has failed")
					if lacking == "node" {
						s.patch("Node/worker", "spec: {taints: [{key: reserved, effect: NoSchedule}]}")
					} else {
						r.secrets = []bundle.Secret{{Namespace: "default", Name: "login", Component: "app"}}
					}
					s.refuse(r, options{}, errkind.Failed, "migrate: it has failed")
					s.wantGone("ConfigMap/next")
					s.delete(kind + "/migrate")
					s.apply(r, options{}).says("created ConfigMap/default/next")
				})
			})
		}
	}
}

func TestSiteOfFormat1IsFound(t *testing.T) {
	cronJob := object("batch/v1", "CronJob", "web", "spec: {jobTemplate: {spec: {"+pod("")+"}}}")
	for name, c := range map[string]struct{ before, entry, after, object string }{
		"a CronJob": {cronJob, "batch/CronJob/default/web", cronJob, "CronJob/web"},
		"renamed":   {deployment("old", "", ""), "apps/Deployment/default/old", deployment("web", "", ""), "Deployment/web"},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				s.apply(app("1", c.before), options{
					Site: cluster.Site{ImagePrefix: "site.example/k8s", ImagePullSecrets: []string{"site"}},
				})
				s.inventoryOfFormat1("shop", standInDigest, c.entry)
				s.apply(app("2", c.after), options{})
				s.wantIn(c.object, `"site.example/k8s/`+image, true)
				s.wantIn(c.object, `"imagePullSecrets":[{"name":"site"}]`, true)
			})
		})
	}
}

func TestSiteOfFormat1WithAnotherRepository(t *testing.T) {
	next := app("2", deployment("web", "", ""))
	for _, prefix := range []string{"", "site.example/k8s/"} {
		onSite(t, func(s *site) {
			former := strings.Replace(deployment("web", "", ""), "images.example.com/team/app", prefix+"images.example.com/team/former", 1)
			s.apply(app("1", former), options{Site: cluster.Site{ImagePullSecrets: []string{"site"}}})
			s.inventoryOfFormat1("shop", standInDigest, "apps/Deployment/default/web")
			if prefix != "" {
				s.refuse(next, options{}, errkind.BadInput, "use ImagePrefix")
				s.apply(next, options{ClearImagePrefix: true, DryRun: true})
			}
			s.apply(next, options{Site: cluster.Site{ImagePrefix: prefix}})
			s.wantIn("Deployment/web", `"`+prefix+image, true)
			s.wantIn("Deployment/web", `"imagePullSecrets":[{"name":"site"}]`, true)
		})
	}
}

func TestFieldsThatAnEarlierNameLeft(t *testing.T) {
	r := app("2", deployment("web", "", ""))
	for _, listed := range []bool{true, false} {
		onSite(t, func(s *site) {
			s.apply(app("1", deployment("web", "", skipAuth)).named("old"), options{})
			// The first release of Waybill wrote over another release's object, and left it its fields.
			o, err := utils.ReadObject(strings.NewReader(deployment("web, labels: {waybill.dev/release: shop}", "", "")))
			s.check(err)
			s.check(s.client.Apply(context.Background(), client.ApplyConfigurationFromUnstructured(o),
				client.FieldOwner("kubectl-waybill-shop"), client.ForceOwnership))
			s.inventoryOfFormat1("shop", standInDigest, "apps/Deployment/default/web")
			if !listed {
				s.delete("ConfigMap/waybill-inventory-old")
			}
			for range 2 {
				s.apply(r, options{}).says("use RenamedFrom old")
			}
			s.apply(r, options{RenamedFrom: "old"})
			s.equal("the variables", s.variables("Deployment/web"), nil)
			s.equal("a warning", strings.Contains(strings.Join(s.apply(r, options{}).lines, "\n"), "use RenamedFrom"), false)
		})
	}
}

func TestReplacementKeepsACountThatTheManifestLeavesOut(t *testing.T) {
	onSite(t, func(s *site) {
		s.apply(app("1", statefulSet("1Gi", "")), options{})
		s.patch("StatefulSet/db", "spec: {replicas: 3}")
		s.takeEvents()
		for _, version := range []string{"2", "2", "3"} {
			s.apply(app(version, statefulSet("2Gi", "minReadySeconds: "+version)), options{Force: true})
			s.equal("the replicas", s.field("StatefulSet/db", "spec.replicas"), int64(3))
		}
		s.wantEvents("-db", "+db")
		s.apply(app("4", statefulSet("3Gi", "replicas: 2")), options{Force: true})
		s.equal("the replicas", s.field("StatefulSet/db", "spec.replicas"), int64(2))
	})
}
