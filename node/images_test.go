package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/errkind"
)

// image adds a stand-in image to the group, and returns its reference.
func (r *testRelease) image(name string) string {
	image := r.metadata.Naming.Image("registry.example.com/"+name+":v1", digestOf(name))
	r.metadata.Images, r.group.Images = append(r.metadata.Images, image), append(r.group.Images, image.Reference)
	return image.Reference
}

func imageNames(references []string) (names []string) {
	for _, reference := range references {
		name, _, _ := strings.Cut(strings.TrimPrefix(reference, "registry.example.com/"), ":")
		names = append(names, name)
	}
	return names
}

func TestEachImageGoesToTheRuntimeThatRunsIt(t *testing.T) {
	const proxyUnit, config = "/etc/systemd/system/proxy.service", "/etc/containerd/config.toml"
	r := newRelease(t, "a", "1").binary("/opt/bin/tool", "only a file comes out of it")
	r.file(kubeletUnit, 0o644, "ExecStart=/usr/bin/podman run "+r.image("kubelet"))
	r.file(proxyUnit, 0o644, "ExecStart=/usr/bin/podman run "+r.image("proxy"))
	r.metadata.Components = []bundle.Component{{Name: "test"}}
	r.files[bundle.ObjectsFileName("test")] = []byte("kind: DaemonSet\nimage: " + r.group.Images[len(r.group.Images)-1])
	r.file(config, 0o644, "sandbox_image = "+r.image("pause"))
	r.image("carried")
	r.image("etcd")
	r.group.Images = r.group.Images[:len(r.group.Images)-1]

	h := newHost(t)
	system := h.run()
	h.mustApply(r, defaults())
	pulled := map[string]string{}
	for _, image := range system.images {
		pulled[imageNames([]string{image.Reference})[0]] += string(image.Runtime) + " "
	}
	equal(t, "images", pulled,
		map[string]string{"kubelet": "podman ", "proxy": "containerd podman ", "pause": "containerd ", "carried": "containerd "})
}

func TestImagesOfTwoGenerationsArePinnedAndThoseOfPrunedOnesGo(t *testing.T) {
	h := newHost(t)
	system := h.run()
	release := func(version int) *testRelease {
		r := newRelease(t, "a", fmt.Sprint(version))
		r.image(fmt.Sprint("own-", version))
		r.image("shared")
		return r
	}
	for version := 1; version <= 4; version++ {
		h.mustApply(release(version), defaults())
	}
	equal(t, "pinned", imageNames(system.pinned), []string{"own-3", "own-4", "shared"})
	equal(t, "dropped", imageNames(system.dropped), []string{"own-1"})

	system.fail = failWaits(1)
	_, err := h.try(release(5), defaults())
	wantError(t, err, errkind.Failed, "was undone")
	equal(t, "pinned after going back", imageNames(system.pinned), []string{"own-3", "own-4", "shared"})
	equal(t, "dropped after going back", imageNames(system.dropped), []string{"own-5"})
	equal(t, "recovery at boot", system.recovers, true)

	_, err = h.Uninstall(t.Context(), "", ChangeOptions{})
	must(t, err)
	equal(t, "pinned after uninstalling", system.pinned, nil)
	equal(t, "recovery at boot after uninstalling", system.recovers, false)
}

func TestReleasesShareAMirrorAndAPrefixNeedsNone(t *testing.T) {
	const hosts = "/etc/containerd/certs.d/registry.example.com/hosts.toml"
	mirrored := with(func(o *ApplyOptions) {
		o.Alongside, o.ImageMirror, o.PlainHTTP = true, "mirror.example.com:5000", new(true)
	})
	h := newHost(t)
	for _, name := range []string{"a", "b"} {
		r := newRelease(t, name, "1")
		r.image(name)
		h.mustApply(r, mirrored)
	}
	contains(t, h.tree()[hosts], `server = "http://mirror.example.com:5000/v2/registry.example.com"`,
		`[host."https://mirror.example.com:5000/v2/`)

	prefixed := newRelease(t, "c", "1")
	prefixed.metadata.Naming = bundle.Naming{Prefix: "site.example.com/k8s/", Layout: bundle.FlatLayout}
	h.refuses(prefixed, mirrored, errkind.BadInput, "no use for an image mirror", "use ImageMirror")
	h.mustApply(prefixed, with(func(o *ApplyOptions) { o.Alongside, o.CA = true, []byte("authority") }))
	equal(t, "the prefix's authority", h.tree()["/etc/containers/certs.d/site.example.com/waybill.crt"], "0644 authority")
}

func TestAPlainMirrorAlsoServesImagesThatAreNamedAfterIt(t *testing.T) {
	const hosts = "/etc/containerd/certs.d/mirror.example.com:5000/hosts.toml"
	plain := with(func(o *ApplyOptions) { o.ImageMirror, o.PlainHTTP = "mirror.example.com:5000/k8s", new(true) })
	h := newHost(t)
	for range 2 {
		h.mustApply(newRelease(t, "a", "1"), plain)
		contains(t, h.tree()[hosts], `server = "http://mirror.example.com:5000/v2"`)
	}
	h.mustApply(newRelease(t, "a", "2").file(hosts, 0o644, "the release's"), plain)
	equal(t, "the release's own file", h.tree()[hosts], "0644 the release's")

	h = newHost(t)
	h.write(hosts, 0o644, "the host's")
	h.mustApply(newRelease(t, "a", "1"), plain)
	equal(t, "the host's own file", h.tree()[hosts], "0644 the host's")
}

func TestLogLinesComeLastAndHideSecrets(t *testing.T) {
	h := newHost(t)
	h.run().fail = func(call string) error {
		if call == "restart kubelet.service" {
			return errors.New("it keeps failing\n    proxy " + password + " or s3%22cr%24t")
		}
		return nil
	}
	_, err := h.try(platform(t, "1"), defaults())
	wantError(t, err, errkind.Failed, "it keeps failing; the apply of platform was undone\n    proxy *** or ***")
}

func TestSecretsStayHiddenInRunsThatAreNotGivenThem(t *testing.T) {
	const rotated = password + "-rotated"
	for name, operate := range map[string]func(h *testHost) error{
		"recover": func(h *testHost) error {
			ctx, cancel := context.WithCancel(t.Context())
			fail := h.host.(*fakeSystem).fail
			h.run().fail = func(call string) error {
				if call == "reload" {
					cancel()
				}
				return ctx.Err()
			}
			_, err := h.apply(ctx, platform(t, "1"), defaults())
			wantError(t, err, errkind.Failed, "unfinished")
			h.run().fail = fail
			_, err = h.Recover(t.Context(), false)
			return err
		},
		"rollback":  func(h *testHost) error { _, err := h.Rollback(t.Context(), "", ChangeOptions{}); return err },
		"uninstall": func(h *testHost) error { _, err := h.Uninstall(t.Context(), "", ChangeOptions{}); return err },
	} {
		h := newHost(t)
		h.mustApply(platform(t, "1"), defaults())
		h.mustApply(platform(t, "1"), with(func(o *ApplyOptions) { o.Facts["proxy_password"] = Fact{Value: rotated} }))
		h.run().fail = func(call string) error {
			if strings.HasSuffix(call, "kubelet.service") {
				return errors.New("tried " + password + " and " + rotated + ".")
			}
			return nil
		}
		output := fmt.Sprint(operate(h), &h.output)
		contains(t, output, "tried *** and ***.")
		equal(t, "a secret in the output of "+name, strings.Contains(output, password), false)
	}
}
