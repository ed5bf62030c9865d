package signing_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	slsa "github.com/in-toto/attestation/go/predicates/provenance/v1"
	intoto "github.com/in-toto/attestation/go/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/waybill-dev/waybill/test/internal/desk"
)

const commit = "0123456789abcdef0123456789abcdef01234567"

// provenanceOf reads the bundle's provenance with in-toto's own types, which refuse an unknown field.
func provenanceOf(d *desk.Desk) (*slsa.Provenance, string) {
	l := layout{d, desk.Built}
	_, m := l.manifest("platform-bundle:", ".att")
	payload := decode[struct{ Payload []byte }](d, d.Read(l.blobFile(m.Layers[0].Digest))).Payload
	statement, provenance := &intoto.Statement{}, &slsa.Provenance{}
	d.Must(protojson.Unmarshal(payload, statement))
	d.Must(statement.Validate())
	predicate, err := protojson.Marshal(statement.GetPredicate())
	d.Must(err)
	d.Must(protojson.Unmarshal(predicate, provenance))
	d.Must(provenance.Validate())
	return provenance, string(payload)
}

func TestProvenance(t *testing.T) {
	d := newDesk(t)
	d.Env["GITHUB_SHA"], d.Env["GITHUB_SERVER_URL"], d.Env["GITHUB_REPOSITORY"] = commit, "https://git.example.com", "team/platform"
	started := time.Now().Truncate(time.Second)
	d.Build("--key a.key")
	provenance, text := provenanceOf(d)

	inputs := map[string]string{}
	for _, input := range provenance.GetBuildDefinition().GetResolvedDependencies() {
		inputs[input.GetName()] = input.GetDigest()["sha256"] + input.GetDigest()["gitCommit"]
	}
	sum := func(file string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(d.Read(file)))) }
	_, image, _ := strings.Cut(d.Env["IMAGE"], "@sha256:")
	want := map[string]string{
		"source": commit, "file/platform.yaml": sum("platform.yaml"), "file/platform.lock": sum("platform.lock"),
		"image/" + desk.Image: image,
	}
	if diff := cmp.Diff(want, inputs); diff != "" {
		t.Error(diff)
	}
	run := provenance.GetRunDetails()
	if version := run.GetBuilder().GetVersion()["waybill"]; version == "" || !strings.Contains(d.OK("waybill --version"), version) {
		t.Errorf("the builder's version is %q", version)
	}
	if at := run.GetMetadata().GetFinishedOn().AsTime(); at.Before(started) || at.After(time.Now()) {
		t.Errorf("the time is %s", at)
	}
	if strings.Contains(text, d.Dir) {
		t.Errorf("it names the folder of the build: %s", text)
	}
	d.OK("waybill verify $BUILT --key a.pub", "from revision "+commit+" of https://git.example.com/team/platform")
}

func TestProvenanceHoldsNoCredentials(t *testing.T) {
	for remote, want := range map[string]string{
		"https://ci:hunter2@git.example.com/team/platform.git":  "https://git.example.com/team/platform.git",
		"https://hunter2@git.example.com/platform?t=hunter2":    "https://git.example.com/platform",
		"hunter2@git.example.com:team/platform.git":             "ssh://git.example.com/team/platform.git",
		"https://ci:12/hunter2@git.example.com/team/platform":   "",
		"https://ci:hunter2#x@git.example.com/team/platform":    "",
		"file:///home/hunter2/platform":                         "",
		"ssh://ci:hunter2@git.example.com:22/team/platform.git": "ssh://git.example.com:22/team/platform.git",
	} {
		t.Run(remote, func(t *testing.T) {
			d := newDesk(t)
			d.Env["GIT_COMMIT"], d.Env["GIT_URL"] = commit, remote
			d.Build("--key a.key")
			provenance, text := provenanceOf(d)
			got := provenance.GetBuildDefinition().GetResolvedDependencies()[0].GetUri()
			if got != want || strings.Contains(text, "hunter2") {
				t.Errorf("got %q, want %q, in %s", got, want, text)
			}
		})
	}
}
