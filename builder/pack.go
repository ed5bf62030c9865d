package builder

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/chartpack"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

// packAll packs the chart, and then the bundle, which holds the chart's digest.
func (j *job) packAll() (err error) {
	object.Sort(j.content.Objects)
	objects := map[string][]*object.Object{}
	for _, o := range j.content.Objects {
		objects[o.Component] = append(objects[o.Component], o)
	}
	files, err := j.manifests(objects)
	if err != nil {
		return err
	}
	if len(objects)+len(j.built.Metadata.Images)+len(j.recipes) == 0 && !slices.ContainsFunc(j.built.Metadata.NodeGroups, func(g bundle.NodeGroup) bool { return len(g.Files) > 0 }) {
		j.problems.Add(problem.Warnf(j.release.File, "the release has no object, image or host file").WithFix("list something under `components`, or switch a component on"))
	}
	for _, group := range j.content.Groups {
		for _, f := range group.Files {
			if f.FromImage == nil {
				files[bundle.HostFileName(group.Name, f.Path)] = []byte(f.Content)
			}
		}
	}
	maps.Copy(files, j.recipes)
	m := &j.built.Metadata
	if j.built.Chart, err = chartpack.Pack(m, objects); err != nil {
		return err
	}
	m.Chart.Digest = j.built.Chart.Digest().String()
	m.Format = bundle.RequiredFormat(m, files)
	j.built.Bundle, err = bundle.Pack(*m, files)
	return err
}

// manifests returns the files under manifests/, and notes each component's folder.
func (j *job) manifests(objects map[string][]*object.Object) (map[string][]byte, error) {
	files := map[string][]byte{}
	var (
		folders []string
		stored  []byte
	)
	for i, c := range j.built.Metadata.Components {
		distinct, twins := object.SplitTwins(objects[c.Name])
		text, err := encodeObjects(distinct, &stored)
		if err == nil && twins != nil {
			files[bundle.HooksFileName(c.Name)], err = encodeObjects(twins, &stored)
		}
		if err != nil {
			return nil, err
		}
		if text != nil {
			name := bundle.ObjectsFileName(c.Name)
			j.built.Metadata.Components[i].Path = path.Dir(name)
			files[name], files[path.Dir(name)+"/kustomization.yaml"] = text, kustomization(path.Base(name))
			folders = append(folders, c.Name)
		}
	}
	files["manifests/kustomization.yaml"] = kustomization(folders...)
	if size := chartpack.StoredSize(stored); size > chartpack.StorageLimit {
		j.problems.Add(problem.Warnf(j.release.File, "the chart is too large for `helm install`: Helm would store about %d KiB, and a release may have %d KiB",
			size>>10, chartpack.StorageLimit>>10).WithFix("sync manifests/ with Flux or Argo CD, split the release, or switch components off in the chart's values"))
	}
	return files, nil
}

// encodeObjects writes a YAML stream, and adds to stored what Helm would keep of it in its record of a release.
func encodeObjects(objects []*object.Object, stored *[]byte) (text []byte, _ error) {
	for _, o := range objects {
		document, err := object.EncodeNode(o.Node)
		if err != nil {
			return nil, fmt.Errorf("writing %s: %w", o, err)
		}
		text = append(append(text, "---\n"...), document...)
		if !o.IsCRD() {
			*stored = append(*stored, document...)
		}
	}
	return text, nil
}

func kustomization(resources ...string) []byte {
	text := []byte("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:")
	if len(resources) == 0 {
		text = append(text, " []"...)
	}
	for _, resource := range resources {
		text = fmt.Appendf(text, "\n- ./%s", resource)
	}
	return append(text, '\n')
}
