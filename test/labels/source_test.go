package labels

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"testing"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/test/internal/built"
)

// source answers for any chart with a stand-in that shows its values in a ConfigMap.
type source struct{ built.Source }

func (source) FetchChart(_ context.Context, address, version string) ([]byte, error) {
	name := path.Base(address)
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipper)
	for _, file := range [][2]string{
		{"Chart.yaml", fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version)},
		{
			"templates/values.yaml",
			"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: stand-in-" + name + "}\ndata: {values: {{ toJson .Values | quote }}}\n",
		},
	} {
		if err := files.WriteHeader(&tar.Header{Name: name + "/" + file[0], Mode: 0o644, Size: int64(len(file[1]))}); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(files, file[1]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(files.Close(), zipper.Close())
	return archive.Bytes(), err
}

func readBack(t *testing.T, result *builder.Result) *built.Release {
	t.Helper()
	release := result.Releases[0]
	b := must(release.Bundle.Read())(t)
	return &built.Release{Bundle: b, Problems: result.Problems}
}
