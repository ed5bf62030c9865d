package apply_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/errkind"
)

const deletesClaims = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}"

func deleting(names ...string) options { return options{DeleteClaims: names, Force: true} }

// ownedBy returns the metadata that makes an object a dependent of another.
func (s *site) ownedBy(name string) string {
	o := s.get(name)
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]",
		o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetUID())
}

func TestDroppedStorageStaysUntilItIsNamed(t *testing.T) {
	onSite(t, func(s *site) {
		s.apply(app("1", claim("data"), object("v1", "PersistentVolume", "disk", "")), options{})
		s.takeEvents()
		s.apply(app("2"), options{Force: true}).says("use DeleteClaims default/data", "use DeleteClaims PersistentVolume/disk")
		s.refuse(app("2"), deleting("data"), errkind.BadInput, "NAMESPACE/NAME")
		s.apply(app("2"), options{DeleteClaims: []string{"default/data"}, DryRun: true}).says("pruned PersistentVolumeClaim/default/data")
		s.apply(app("2"), deleting("default/other")).
			says("warning: allowing the deletion of PersistentVolumeClaim/default/other had no effect")
		s.wantEvents()
		s.apply(app("2"), deleting("PersistentVolumeClaim/default/data"))
		s.wantEvents("-data")
		s.apply(app("2"), deleting("PersistentVolume/disk"))
		s.wantEvents("-disk")
	})
}

func TestClaimIsReplacedOnlyIfItIsNamed(t *testing.T) {
	onSite(t, func(s *site) {
		s.apply(app("1", claim("data")), options{})
		slow := app("2", strings.Replace(claim("data"), "fast", "slow", 1))
		s.refuse(slow, options{Force: true}, errkind.Failed, "use DeleteClaims default/data")
		s.wantEvents("+data")
		s.apply(slow, deleting("default/data"))
		s.wantEvents("-data", "+data")
	})
}

func TestStatefulSetLeavesItsClaims(t *testing.T) {
	enlarged := app("2", statefulSet("2Gi", "replicas: 3, "+deletesClaims))
	for name, next := range map[string]release{"replaced": enlarged, "pruned": app("2")} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				s.apply(app("1", statefulSet("1Gi", "replicas: 3, "+deletesClaims)), options{})
				// The controller has yet to mark the second claim.
				s.create("controller", claim("data-db-0, "+s.ownedBy("StatefulSet/db"))+claim("data-db-1")+claim("data-db-2"))
				old := s.get("StatefulSet/db").GetUID()
				s.apply(next, deleting("default/data-db-2")).says("PersistentVolumeClaim/default/data-db-0 stays")
				s.get("PersistentVolumeClaim/data-db-0")
				s.get("PersistentVolumeClaim/data-db-1")
				s.wantGone("PersistentVolumeClaim/data-db-2")
				if set := s.find("StatefulSet/db"); (set == nil) != (name == "pruned") || (set != nil && set.GetUID() == old) {
					t.Errorf("the StatefulSet is %v", set)
				}
			})
		})
	}
}

func TestScalingDownDeletesOnlyNamedClaims(t *testing.T) {
	onSite(t, func(s *site) {
		s.apply(app("1", statefulSet("1Gi", "replicas: 2, "+deletesClaims)), options{})
		s.create("controller", claim("data-db-0")+claim("data-db-1"))
		for _, replicas := range []string{"replicas: 1, ", ""} {
			s.refuse(app("2", statefulSet("1Gi", replicas+deletesClaims)), options{}, errkind.Refused,
				"use DeleteClaims default/data-db-1")
		}
		s.apply(app("2", statefulSet("1Gi", "replicas: 1, "+deletesClaims)), deleting("default/data-db-1"))
	})
}

func TestOwnerOfDataIsNotDeleted(t *testing.T) {
	onSite(t, func(s *site) {
		kinds := crd("Database", "Namespaced", "") + crd("Tenant", "Cluster", "")
		web := func(label string) string { return deployment("web", "selector: {matchLabels: {app: "+label+"}}", "") }
		s.apply(app("1", kinds, object("example.com/v1", "Database", "db", ""), object("example.com/v1", "Tenant", "team", ""),
			web("a"), job("once", "")), options{})
		s.create("operator", configMap("between, "+s.ownedBy("Database/db"), "")+object("v1", "Pod", "once-x, "+s.ownedBy("Job/once"), ""))
		s.create("operator", claim("data, "+s.ownedBy("ConfigMap/between"))+claim("cache, "+s.ownedBy("Deployment/web"))+
			claim("once-x-scratch, "+s.ownedBy("Pod/once-x"))+object("v1", "Namespace", "team, "+s.ownedBy("Tenant/team"), ""))

		s.refuse(app("2", kinds, web("b")), options{Force: true}, errkind.Refused, "use DeleteClaims default/cache")
		s.apply(app("2", kinds, web("a")), options{}).says("kept Database/default/db", "would delete Namespace/team",
			"pruned Job/default/once")
		for _, name := range []string{"PersistentVolumeClaim/data", "PersistentVolumeClaim/cache", "Namespace/team"} {
			s.get(name)
		}
		s.apply(app("2", kinds, web("a")), deleting("default/data")).says("pruned Database/default/db")
	})
}

func TestSecretThatIsStillNeededIsNotPruned(t *testing.T) {
	onSite(t, func(s *site) {
		s.apply(app("1", object("v1", "Secret", "login", "")), options{})
		next := app("2")
		next.secrets = []bundle.Secret{{Namespace: "default", Name: "login", Component: "app"}}
		s.apply(next, options{}).says("kept Secret/default/login")
		s.apply(app("3"), options{}).says("pruned Secret/default/login")
	})
}

func TestSecretThatOnlyACronJobNeedsIsNotPruned(t *testing.T) {
	onSite(t, func(s *site) {
		nightly := object("batch/v1", "CronJob", "nightly",
			"spec: {jobTemplate: {spec: {"+pod("envFrom: [{secretRef: {name: login}}]")+"}}}")
		s.apply(app("1", nightly, object("v1", "Secret", "login", "")), options{})
		s.apply(app("2", nightly), options{}).says("kept Secret/default/login")
	})
}

func TestTerminatingObjects(t *testing.T) {
	onSite(t, func(s *site) {
		r := app("1", claim("data"), configMap("settings", ""))
		s.apply(r, options{})
		doom := func(name string) {
			s.patch(name, "metadata: {finalizers: [example.com/hold]}")
			s.delete(name)
		}
		doom("PersistentVolumeClaim/data")
		s.refuse(r, options{}, errkind.Failed, "PersistentVolumeClaim/default/data is being deleted")
		s.patch("PersistentVolumeClaim/data", "metadata: {finalizers: null}")

		doom("ConfigMap/settings")
		s.refuse(r, options{NoWait: true}, errkind.Failed, "ConfigMap/default/settings is still being deleted")
		time.AfterFunc(time.Minute, func() { s.patch("ConfigMap/settings", "metadata: {finalizers: null}") })
		s.apply(r, options{}).says("created ConfigMap/default/settings")
	})
}

func TestNamespaceThatTheServerIgnores(t *testing.T) {
	tenant := func(namespace string) string {
		return strings.Replace(object("example.com/v1", "Tenant", "a", ""), "default", namespace, 1)
	}
	onSite(t, func(s *site) {
		s.create("operator", crd("Tenant", "Cluster", ""))
		s.apply(app("1", tenant("one")), options{}).says("created Tenant/a")
		s.takeEvents()
		for _, next := range []release{app("2", tenant("two")), app("3", tenant(`""`), crd("Tenant", "Cluster", ""))} {
			s.inventoryOfFormat1("shop", standInDigest, "example.com/Tenant/one/a")
			s.apply(next, options{}).says("unchanged Tenant/a")
		}
		// Two releases could share an object under format 1.
		s.inventoryOfFormat1("other", standInDigest, "example.com/Tenant/three/a")
		s.apply(app("4"), options{}).says("kept Tenant/a the release other has it too")
		s.wantEvents()
		s.refuse(app("5", tenant("one"), tenant("two")+"spec: {size: 2}\n"), options{}, errkind.BadInput, "Tenant/a twice")
	})
}

func TestNamespaceThatTheBuildLeftOut(t *testing.T) {
	onSite(t, func(s *site) {
		s.create("operator", crd("Cluster", "Namespaced", ""))
		db := strings.Replace(object("example.com/v1", "Cluster", "db", ""), "namespace: default, ", "", 1)
		s.refuse(app("1", db), options{}, errkind.BadInput, "Cluster/db needs a namespace")
		s.apply(app("1", db, configMap("beside", "")), options{}).says("created Cluster/default/db")
	})
}
