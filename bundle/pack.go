package bundle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/waybill-dev/waybill/internal/artifact"
)

// Pack makes a bundle of files, adding bundle.json and the SBOM. The same input
// gives the same bytes. It refuses what Read would refuse.
func Pack(metadata Metadata, files map[string][]byte) (Artifact, error) {
	metadata.Format = RequiredFormat(&metadata, files)
	all := make(map[string][]byte, len(files)+2)
	maps.Copy(all, files)
	for name, document := range map[string]any{metadataFile: metadata, sbomFile: newSBOM(&metadata)} {
		var out bytes.Buffer
		encoder := json.NewEncoder(&out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(document); err != nil {
			return Artifact{}, err
		}
		all[name] = out.Bytes()
	}
	if err := validate(&metadata, all); err != nil {
		return Artifact{}, err
	}
	layer, diffID, err := artifact.Tarball(all)
	if err != nil {
		return Artifact{}, err
	}
	if err := checkSizes(all, int64(len(layer))); err != nil {
		return Artifact{}, err
	}
	// The config is that of a plain image, which strict registries and `crane validate` accept.
	config := fmt.Appendf(nil,
		`{"architecture":"unknown","os":"unknown","config":{},"rootfs":{"type":"layers","diff_ids":[%q]}}`, diffID)
	return artifact.New(types.OCIConfigJSON, config, types.OCILayer, layer, map[string]string{
		artifact.FormatAnnotation:  strconv.Itoa(metadata.Format),
		artifact.TitleAnnotation:   metadata.Name,
		artifact.VersionAnnotation: metadata.Version,
	})
}
