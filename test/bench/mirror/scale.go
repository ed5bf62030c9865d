package main

import (
	"fmt"

	"github.com/waybill-dev/waybill/test/bench/internal/report"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

// scale measures, once each and on the disk, how time and memory follow the size of a layer and the number of images.
func (l *lab) scale() error {
	oneLayer := func(size int64) []sample.Image {
		return []sample.Image{{Source: "upstream.example/large:v1", OnePlatform: true, Layers: []sample.Layer{{Seed: "large", Size: size}}}}
	}
	cases := []struct {
		name   string
		images []sample.Image
		cost   cost
	}{
		{name: "24 images, 63 MB", images: layered(24, 0.1)},
		{name: "240 images, 581 MB", images: layered(240, 0.1)},
		{name: "one layer of 0.5 GB", images: oneLayer(5e8)},
		{name: "one layer of 5 GB", images: oneLayer(5e9)},
	}
	report.Header("", "direct, s", "MiB", "through an archive, s", "MiB")
	var peak float64
	for i, c := range cases {
		direct, archived, err := l.bothWays(c.images)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.2f | %.0f | %.2f | %.0f |\n", c.name, direct.seconds, direct.mebibytes, archived.seconds, archived.mebibytes)
		cases[i].cost, peak = direct, max(peak, direct.mebibytes, archived.mebibytes)
	}
	report.Header("Target", "Measured", "Bound", "")
	l.targets.AtMost("Memory, MiB", peak, 128)
	l.targets.AtMost("Time for ten times the images", cases[1].cost.seconds/cases[0].cost.seconds, 15)
	l.targets.AtMost("Time for ten times the layer", cases[3].cost.seconds/cases[2].cost.seconds, 15)
	return nil
}

func (l *lab) bothWays(images []sample.Image) (direct, archived cost, err error) {
	w, err := l.newWorkload(images)
	if err != nil {
		return cost{}, cost{}, err
	}
	defer w.source.stop()
	if err := l.into(w, func(to *registry) (err error) {
		direct, err = l.measure(l.commands("waybill", w, w.source.near, to.near)...)
		return err
	}); err != nil {
		return cost{}, cost{}, err
	}
	err = l.into(w, func(to *registry) (err error) {
		archived, _, err = l.throughArchive(w, to)
		return err
	})
	return direct, archived, err
}
