package bundle

import (
	"bytes"
	"fmt"
)

// A bundle is held in memory, also on nodes. These limits bound the cost of reading one.
const (
	maxManifestSize = 64 << 10
	maxLayerSize    = 64 << 20
	maxExpandedSize = 256 << 20
	maxFileSize     = 64 << 20
	maxFiles        = 20_000
	maxNameLength   = 1024
	// Beyond alwaysAllowedSize, a layer may expand to maxExpansion times its size.
	maxExpansion      = 200
	alwaysAllowedSize = 16 << 20
	// Two bytes of bundle.json can decode into a struct of two hundred, so its values are counted too.
	maxMetadataSize   = 16 << 20
	maxMetadataValues = 500_000
)

// A budget counts a layer's files against the limits.
type budget struct {
	layerSize, expanded int64
	files               int
}

func (b *budget) expandedLimit() int64 {
	return min(max(b.layerSize*maxExpansion, alwaysAllowedSize), maxExpandedSize)
}

func (b *budget) spend(name string, size int64) error {
	if size > maxFileSize {
		return fmt.Errorf("%q has %d bytes; the limit for one file is %d MiB", name, size, maxFileSize>>20)
	}
	b.files++
	b.expanded += size
	switch {
	case b.files > maxFiles:
		return fmt.Errorf("it has more than %d files, which is the limit", maxFiles)
	case b.expanded > b.expandedLimit():
		return fmt.Errorf("its %d bytes expand to more than %d; the limit is %d times the packed size, and %d MiB",
			b.layerSize, b.expandedLimit(), maxExpansion, maxExpandedSize>>20)
	}
	return nil
}

func checkLayerSize(size int64) error {
	if size < 0 || size > maxLayerSize {
		return fmt.Errorf("its layer has %d bytes; the limit is %d MiB", size, maxLayerSize>>20)
	}
	return nil
}

func checkMetadataSize(content []byte) error {
	if len(content) > maxMetadataSize || bytes.Count(content, []byte(",")) > maxMetadataValues {
		return fmt.Errorf("its %s is past the limit of %d MiB and %d values", metadataFile, maxMetadataSize>>20, maxMetadataValues)
	}
	return nil
}

func checkSizes(files map[string][]byte, layerSize int64) error {
	if err := checkMetadataSize(files[metadataFile]); err != nil {
		return err
	}
	spent := budget{layerSize: layerSize}
	for name, content := range files {
		if err := spent.spend(name, int64(len(content))); err != nil {
			return err
		}
	}
	return checkLayerSize(layerSize)
}
