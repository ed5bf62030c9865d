package apply_test

import (
	"context"
	"encoding/base64"
	"path/filepath"
	"testing"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/test/internal/built"
)

func TestSplitNamesAndAnnotationsFollowTheImagePrefix(t *testing.T) {
	dir := built.Tree(t, map[string]string{
		"release.yaml":   built.Header + "base: none\ncomponents: [{chart: app}]\n",
		"app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
		"app/templates/all.yaml": configMap("split, annotations: {a.example.com/image: 'org/b:1'}", "repository: org/a, tag: v1") +
			object("v1", "Secret", "made", "stringData: {password: '{{ randAlphaNum 9 }}', config: '{repository: org/c, tag: v1}'}"),
	})
	r, err := built.Input(t, builder.Input{File: filepath.Join(dir, "release.yaml")})
	if err != nil {
		t.Fatal(err)
	}
	location, mirrored := r.Write(t), options{Site: cluster.Site{ImagePrefix: "site.example/k8s"}}
	onSite(t, func(s *site) {
		_, err := pipeline.Client{}.Apply(context.Background(), pipeline.Cluster{Config: s.cluster.Config()}, location, mirrored)
		s.check(err)
		s.wantIn("ConfigMap/split", `"repository":"site.example/k8s/docker.io/org/a","tag":"v1"`, true)
		s.wantIn("ConfigMap/split", `"site.example/k8s/docker.io/org/b:1@sha256:`, true)
		s.wantIn("Secret/made", base64.StdEncoding.EncodeToString([]byte("{repository: site.example/k8s/docker.io/org/c, tag: v1}")), true)
	})
}
