package bundle_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/waybill-dev/waybill/bundle"
)

func sbomOf(metadata bundle.Metadata, files map[string][]byte) []byte {
	return must(read(must(bundle.Pack(metadata, files)))).File("sbom.cdx.json")
}

// cycloneDXSchema compiles the schema that ships in CycloneDX's Go module.
func cycloneDXSchema(t *testing.T) *jsonschema.Schema {
	const base = "http://cyclonedx.org/schema/"
	module := must(exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/CycloneDX/cyclonedx-go").Output())
	compiler := jsonschema.NewCompiler()
	for name, file := range map[string]string{
		"bom-1.6.schema.json": "bom-1.6.schema.json", "spdx.schema.json": "spdx.schema.json",
		"jsf-0.82.schema.json": "jsf-0.82.schemax.json",
	} {
		content := must(os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), "schema", file)))
		must(0, compiler.AddResource(base+name, must(jsonschema.UnmarshalJSON(bytes.NewReader(content)))))
	}
	return must(compiler.Compile(base + "bom-1.6.schema.json"))
}

func TestSBOMFitsTheSchema(t *testing.T) {
	schema := cycloneDXSchema(t)
	validate := func(text []byte) error { return schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(text)))) }
	full, files := sample()
	empty := bundle.Metadata{Name: full.Name, Version: full.Version, Chart: full.Chart}
	draft := empty
	draft.Unpinned, draft.Images = true, []bundle.Image{full.Naming.Image("upstream.example/dns:v1", "")}
	for name, metadata := range map[string]bundle.Metadata{"full": full, "empty": empty, "draft": draft} {
		if err := validate(sbomOf(metadata, files)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if validate(bytes.ReplaceAll(sbomOf(full, files), []byte("SHA-256"), []byte("sha256"))) == nil {
		t.Error("the schema accepts an unknown algorithm")
	}
}

func TestSBOMListsEveryPartByDigest(t *testing.T) {
	var bom cdx.BOM
	must(0, json.Unmarshal(sbomOf(sample()), &bom))
	var got [][]string
	for _, c := range *bom.Components {
		got = append(got, []string{string(c.Type), c.Name, c.Version, "sha256:" + (*c.Hashes)[0].Value, c.PackageURL})
	}
	escaped := func(name string) string { return strings.Replace(standInDigest(name), ":", "%3A", 1) }
	want := [][]string{
		{"application", "platform", "1.4.0", standInDigest("chart"), ""},
		{"application", "kubelet", "", standInDigest("folder"), ""},
		{"application", "dns", "2.0.0", standInDigest("archive"), ""},
		{
			"container", "upstream.example:5000/team/kubelet", "v1.34.3", standInDigest("kubelet"),
			"pkg:oci/kubelet@" + escaped("kubelet") + "?repository_url=upstream.example%3A5000%2Fteam%2Fkubelet&tag=v1.34.3",
		},
		{
			"container", "upstream.example/dns", "", standInDigest("dns"),
			"pkg:oci/dns@" + escaped("dns") + "?repository_url=upstream.example%2Fdns",
		},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
