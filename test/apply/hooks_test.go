package apply_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/test/errkind"
)

// hooked returns a release with one Job for each of the four events, which deletes itself when it has succeeded.
func hooked(version string) release {
	objects := []string{deployment("web", "", "args: [v"+version+"]")}
	for _, event := range []string{"pre-install", "post-install", "pre-upgrade", "post-upgrade"} {
		objects = append(objects, job(hook(event, event, 0, "hook-succeeded"), ""))
	}
	return app(version, objects...)
}

func ran(names ...string) []string {
	var events []string
	for _, name := range names {
		if strings.HasPrefix(name, "+") {
			events = append(events, name)
		} else {
			events = append(events, "+"+name, name+" ended", "-"+name)
		}
	}
	return events
}

func TestHooksRunAtTheirEvents(t *testing.T) {
	for name, o := range map[string]options{"waiting": {}, "not waiting": {NoWait: true}} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				s.apply(hooked("1"), o).says("ran Job/default/pre-install pre-install hook")
				s.wantEvents(ran("pre-install", "+web", "post-install")...)
				s.apply(hooked("1"), o)
				s.wantEvents()
				for _, version := range []string{"2", "1"} {
					s.apply(hooked(version), o)
					s.wantEvents(ran("pre-upgrade", "post-upgrade")...)
				}
			})
		})
	}
}

func TestHookOrderAndPolicies(t *testing.T) {
	onSite(t, func(s *site) {
		const both = "pre-install, Pre-Upgrade"
		objects := []string{
			job(hook("a-last", both, 10, "hook-failed"), ""),
			job(hook("b", both, 9, "before-hook-creation,hook-succeeded"), ""),
			object("v1", "ServiceAccount", hook("b", both, 9, "hook-succeeded"), ""),
			configMap(hook("c-in-place", both, 9, "hook-failed"), ""),
			object("example.com/v1", "Cart", hook("z-first", both, -1, ""), ""),
			crd("Cart", "Namespaced", ""),
			configMap("plain", ""),
		}
		s.apply(app("1", objects...), options{})
		s.wantEvents("+carts.example.com", "+z-first", "+b", "+b", "b ended", "+c-in-place", "+a-last", "a-last ended",
			"-b", "-b", "+plain")
		s.apply(app("2", objects...), options{})
		s.wantEvents("-z-first", "+z-first", "+b", "+b", "b ended", "-a-last", "+a-last", "a-last ended", "-b", "-b")
	})
}

func TestFailedHook(t *testing.T) {
	onSite(t, func(s *site) {
		r := func(version string) release {
			return app(version,
				configMap(hook("first", "pre-install", 0, "hook-succeeded"), ""),
				object("v1", "Pod", hook("second", "pre-install", 1, "hook-failed"), "spec: {}"),
				job(hook("last", "post-install", 0, "hook-succeeded"), ""), job(hook("never", "pre-upgrade", 0, ""), ""),
				configMap("plain", ""))
		}
		s.mark(s.failing, "second", true)
		s.refuse(r("1"), options{NoWait: true}, errkind.Failed, "app: the pre-install hook Pod/default/second: it has failed")
		s.wantEvents("+first", "+second", "second ended", "-second", "-first")

		// The install is still to be done, whichever release comes next.
		s.mark(s.failing, "second", false)
		s.mark(s.failing, "last", true)
		s.refuse(r("2"), options{}, errkind.Failed, "Job/default/last: it has failed (BackoffLimitExceeded)")
		s.wantEvents("+first", "+second", "second ended", "-first", "+plain", "+last", "last ended")

		s.mark(s.failing, "last", false)
		s.apply(r("2"), options{})
		s.wantEvents("-last", "+last", "last ended", "-last")
	})
}

func TestGoingBackFromAFailedUpgrade(t *testing.T) {
	onSite(t, func(s *site) {
		s.apply(hooked("1"), options{})
		s.mark(s.failing, "post-upgrade", true)
		s.refuse(hooked("2"), options{}, errkind.Failed, "it has failed")
		s.mark(s.failing, "post-upgrade", false)
		s.takeEvents()
		s.apply(hooked("1"), options{})
		s.wantEvents("+pre-upgrade", "pre-upgrade ended", "-pre-upgrade", "-post-upgrade", "+post-upgrade",
			"post-upgrade ended", "-post-upgrade")
	})
}

func TestInterruptedHookIsNotRepeated(t *testing.T) {
	onSite(t, func(s *site) {
		r := app("1", configMap(hook("input", "pre-install", 0, ""), ""), job(hook("migrate", "pre-install", 1, ""), ""),
			configMap("plain", ""))
		s.mark(s.stuck, "migrate", true)
		s.refuse(r, options{Timeout: time.Minute}, errkind.Failed, "Job/default/migrate is unfinished")
		s.wantEvents("+input", "+migrate")
		time.AfterFunc(10*time.Second, func() { s.end(s.get("Job/migrate"), true) })
		s.apply(r, options{})
		s.wantEvents("migrate ended", "+plain")
	})
}

func TestPostHooksWaitForHealthButNotForEver(t *testing.T) {
	onSite(t, func(s *site) {
		s.mark(s.stuck, "web", true)
		s.refuse(hooked("1"), options{Timeout: time.Minute}, errkind.Failed, "Deployment/default/web is not ready")
		s.wantEvents(ran("pre-install", "+web")...)

		// These pods need the hook.
		time.AfterFunc(4*time.Minute, func() {
			s.note("ready")
			s.makeReady(s.get("Deployment/web"))
		})
		s.apply(hooked("1"), options{}).says("its post-hooks run now")
		s.wantEvents(append(ran("post-install"), "ready")...)
	})
}

func TestComponentsComeAndGo(t *testing.T) {
	onSite(t, func(s *site) {
		with := func(version, name string) release {
			r := app(version, configMap("plain", ""))
			if name != "" {
				r.components = append(r.components, component{name: name, objects: hooked(version).components[0].objects + claim("data")})
			}
			return r
		}
		s.apply(with("1", ""), options{})
		s.takeEvents()
		s.apply(with("2", "added"), options{})
		s.wantEvents(ran("pre-install", "+web", "+data", "post-install")...)
		s.apply(with("3", "renamed"), options{})
		s.wantEvents(ran("pre-upgrade", "post-upgrade")...)
		s.apply(with("4", ""), options{})
		s.wantEvents("-web")
		s.apply(with("5", "renamed"), options{})
		s.wantEvents(ran("pre-install", "+web", "post-install")...)
	})
}

func TestHookThatSharesAName(t *testing.T) {
	onSite(t, func(s *site) {
		r := func(version string) release {
			r := app(version, configMap("settings", "from: object"))
			r.components[0].hooksFile = configMap(hook("settings", "pre-install,pre-upgrade", 0, ""), "from: hook, only: hook")
			return r
		}
		for _, version := range []string{"1", "2"} {
			s.apply(r(version), options{}).says("ran ConfigMap/default/settings")
			s.equal("the data", s.field("ConfigMap/settings", "data"), map[string]any{"from": "object"})
			s.equal("the annotations", s.get("ConfigMap/settings").GetAnnotations(), map[string]string{})
		}
	})
}

func TestHooksAndPruning(t *testing.T) {
	onSite(t, func(s *site) {
		kept := job(hook("kept", "pre-install", 0, ""), "")
		s.apply(app("1", kept, job(hook("old", "pre-install", 0, ""), ""),
			object("v1", "Secret", hook("login", "pre-install", 0, ""), "")), options{})
		s.takeEvents()
		s.apply(app("2", kept), options{}).says("kept Secret/default/login a hook created it")
		s.wantEvents("-old")
		s.apply(release{version: "3"}, options{})
		s.wantGone("Secret/login")
		s.wantGone("Job/kept")
	})
}

func TestHookClaimIsNeverDeleted(t *testing.T) {
	onSite(t, func(s *site) {
		data := claim(hook("data", "pre-install,pre-upgrade", 0, "before-hook-creation,hook-succeeded"))
		s.apply(app("1", data), options{}).says("kept PersistentVolumeClaim/default/data")
		s.apply(app("2", data), options{})
		s.apply(app("3"), options{})
		s.wantEvents("+data")
	})
}

func TestHooksInADryRunAndSwitchedOff(t *testing.T) {
	onSite(t, func(s *site) {
		s.apply(hooked("1"), options{DryRun: true}).says("ran Job/default/pre-install", "created Deployment/default/web",
			"ran Job/default/post-install")
		s.wantEvents()
		s.wantGone("ConfigMap/waybill-inventory-shop")
		s.apply(hooked("1"), options{NoHooks: true})
		s.apply(hooked("1"), options{})
		s.apply(hooked("2"), options{DryRun: true}).says("ran Job/default/pre-upgrade")
		s.wantEvents("+web")
	})
}

func TestHooksOnAClusterOfFormat1(t *testing.T) {
	for version, want := range map[string][]string{
		"1": nil,
		"2": append([]string{"-pre-upgrade"}, ran("pre-upgrade", "post-upgrade")...),
	} {
		onSite(t, func(s *site) {
			s.apply(app("1", deployment("web", "", "args: [v1]"), job("pre-install", ""), job("pre-upgrade", "")), options{})
			s.inventoryOfFormat1("shop", hooked("1").pack(t).Digest.String(),
				"apps/Deployment/default/web", "batch/Job/default/pre-install", "batch/Job/default/pre-upgrade",
				"batch/Job/default/post-install")
			s.takeEvents()
			s.apply(hooked(version), options{})
			s.wantEvents(want...)
		})
	}
}

func TestJobThatDeletesItself(t *testing.T) {
	for _, name := range []string{"migrate", hook("migrate", "pre-install", 0, "")} {
		onSite(t, func(s *site) {
			r := app("1", job(name, "ttlSecondsAfterFinished: 0"))
			r.components = append(r.components, component{name: "next", objects: configMap("next", "")})
			s.mark(s.failing, "migrate", true)
			s.refuse(r, options{}, errkind.Failed, "Job/default/migrate: it has failed")
			s.wantGone("ConfigMap/next")
			time.Sleep(time.Second) // for the Job to delete itself

			s.mark(s.stuck, "migrate", true)
			time.AfterFunc(time.Minute, func() { s.check(s.client.Delete(context.Background(), s.get("Job/migrate"))) })
			s.refuse(r, options{}, errkind.Failed, "deleted before it was seen to succeed")

			s.mark(s.stuck, "migrate", false)
			s.mark(s.failing, "migrate", false)
			s.apply(r, options{}).says("created ConfigMap/default/next")
		})
	}
}
