package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/bench/internal/report"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

// A workload is a release whose images are in a source registry.
type workload struct {
	source *registry
	folder string
	images []bundle.Image
}

func (l *lab) newWorkload(images []sample.Image) (_ *workload, err error) {
	w := &workload{}
	w.source, err = l.startRegistry()
	if err != nil {
		return nil, err
	}
	w.folder, err = os.MkdirTemp(l.dir, "release-")
	if err == nil {
		w.images, err = sample.Publish(w.source.near, images)
	}
	if err == nil {
		err = sample.WriteRelease(w.folder, bundle.Metadata{Name: "platform", Version: "1.0.0", Images: w.images})
	}
	if err != nil {
		w.source.stop()
	}
	return w, err
}

// layered returns n images with a shared base layer and three of their own. At scale 1, 24 of them have 627 MB.
func layered(n int, scale float64) []sample.Image {
	images := sample.Images(n, 0)
	for _, image := range images {
		for i, size := range []float64{25.5e6, 8e6, 3e6, 1e6} {
			image.Layers[i].Size = int64(size * scale)
		}
	}
	return images
}

func (l *lab) mirror(from, to string, flags ...string) []string {
	return slices.Concat([]string{l.waybill, "mirror", from, "--to", to}, flags, l.waybillFlags)
}

// commands returns what a contender runs, all at once, to copy the workload.
func (l *lab) commands(contender string, w *workload, from, to string) [][]string {
	if contender == "waybill" {
		return [][]string{l.mirror(w.folder, "oci://"+to, "--images-from", "oci://"+from)}
	}
	self, _ := os.Executable() // running nothing fails clearly enough
	bare := []string{self, "bare", from, to}
	var commands [][]string
	for _, image := range w.images {
		name := image.Path + ":" + image.Tag()
		bare = append(bare, name)
		command := []string{filepath.Join(l.tools, "crane"), "copy", from + "/" + name, to + "/" + name}
		if contender == "skopeo" {
			command = []string{
				filepath.Join(l.tools, "skopeo"), "--insecure-policy", "copy", "--quiet", "--all", "--preserve-digests",
				"--src-tls-verify=false", "--dest-tls-verify=false", "docker://" + from + "/" + name, "docker://" + to + "/" + name,
			}
		}
		commands = append(commands, command)
	}
	if contender == "bare" {
		return [][]string{bare}
	}
	return commands
}

// into measures a copy into a new registry, and checks that it is whole.
func (l *lab) into(w *workload, work func(to *registry) error) error {
	to, err := l.startRegistry()
	if err != nil {
		return err
	}
	defer to.stop()
	if err := work(to); err != nil {
		return err
	}
	// The registry takes no manifest whose parts it lacks, so the index stands for all.
	for _, image := range w.images {
		if digest, err := crane.Digest(to.near + "/" + image.Path + ":" + image.Tag()); err != nil || digest != image.Digest {
			return fmt.Errorf("%s arrived as %q: %w", image.Source, digest, err)
		}
	}
	return nil
}

// throughArchive returns the cost of both steps, and the archive's size.
func (l *lab) throughArchive(w *workload, to *registry) (cost, int64, error) {
	archive := filepath.Join(l.dir, "release.tar")
	defer os.Remove(archive)
	out, err := l.measure(l.mirror(w.folder, archive, "--images-from", "oci://"+w.source.near))
	if err != nil {
		return cost{}, 0, err
	}
	info, err := os.Stat(archive)
	if err != nil {
		return cost{}, 0, err
	}
	in, err := l.measure(l.mirror(archive, "oci://"+to.near))
	return out.then(in), info.Size(), err
}

type results map[[2]string][]cost

// round runs one contender in every way once.
func (l *lab) round(w *workload, contender string, r results) (archiveSize int64, err error) {
	record := func(way, from, to string) error {
		spent, err := l.measure(l.commands(contender, w, from, to)...)
		r[[2]string{contender, way}] = append(r[[2]string{contender, way}], spent)
		return err
	}
	if err := l.into(w, func(to *registry) error { return record("near", w.source.near, to.near) }); err != nil {
		return 0, err
	}
	err = l.into(w, func(to *registry) error {
		if err := record("far", w.source.far, to.far); err != nil || contender == "bare" {
			return err
		}
		return record("rerun", w.source.far, to.far)
	})
	if err != nil || (contender != "waybill" && contender != "crane") {
		return 0, err
	}
	err = l.into(w, func(to *registry) error {
		if err := l.startTLS(to); err != nil {
			return err
		}
		return record("tls", w.source.tls, to.tls)
	})
	if err != nil || contender != "waybill" {
		return 0, err
	}
	err = l.into(w, func(to *registry) (err error) {
		var spent cost
		spent, archiveSize, err = l.throughArchive(w, to)
		r[[2]string{contender, "archive"}] = append(r[[2]string{contender, "archive"}], spent)
		return err
	})
	return archiveSize, err
}

func (l *lab) speed(contenders []string) error {
	if len(contenders) == 0 {
		contenders = []string{"bare", "waybill", "crane", "skopeo"}
	}
	const contentSize = 627e6
	w, err := l.newWorkload(layered(24, 1))
	if err != nil {
		return err
	}
	defer w.source.stop()
	if err := l.startTLS(w.source); err != nil {
		return err
	}
	// Contenders take turns, so that a noisy moment hits them alike.
	r, archiveSize := results{}, int64(0)
	for range l.runs {
		for _, contender := range contenders {
			size, err := l.round(w, contender, r)
			if err != nil {
				return err
			}
			archiveSize = max(archiveSize, size)
		}
	}
	of := func(contender, way string) cost { return median(r[[2]string{contender, way}]) }
	report.Header("", "near, s", "far, s", "TLS, s", "own CPU near, s", "requests", "nothing to do, far, s", "its requests")
	for _, c := range contenders {
		fmt.Printf("| %s | %.2f | %.2f | %.2f | %.2f | %.0f | %.2f | %.0f |\n", c, of(c, "near").seconds, of(c, "far").seconds,
			of(c, "tls").seconds, of(c, "near").cpu, of(c, "far").requests, of(c, "rerun").seconds, of(c, "rerun").requests)
	}
	report.Header("Target", "Measured", "Bound", "")
	for _, way := range []string{"near", "far"} {
		l.targets.AtMost("Waybill ÷ bare minimum, "+way, of("waybill", way).seconds/of("bare", way).seconds, 1.3)
		if slices.Contains(contenders, "crane") {
			l.targets.AtLeast("crane ÷ Waybill, "+way, of("crane", way).seconds/of("waybill", way).seconds, 1.7)
		}
	}
	if slices.Contains(contenders, "crane") {
		l.targets.AtLeast("crane ÷ Waybill, TLS", of("crane", "tls").seconds/of("waybill", "tls").seconds, 2)
		l.targets.AtMost("Waybill ÷ crane, with nothing to do", of("waybill", "rerun").seconds/of("crane", "rerun").seconds, 2)
	}
	l.targets.AtMost("Through an archive ÷ bare minimum, near", of("waybill", "archive").seconds/of("bare", "near").seconds, 1.5)
	l.targets.AtMost("Archive ÷ its content", float64(archiveSize)/contentSize, 1.01)
	l.targets.AtMost("Memory, MiB", of("waybill", "near").then(of("waybill", "far")).then(of("waybill", "archive")).mebibytes, 128)
	return nil
}
