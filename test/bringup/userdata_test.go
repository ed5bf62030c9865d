package bringup_test

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/agent/userdata"
	"github.com/waybill-dev/waybill/problem"
)

func TestAWorkerJoinsWithTheFilesOfItsUserData(t *testing.T) {
	s := newSite(t)
	hosts, controlPlane, worker := s.start("cp-1")
	standIn := strings.Repeat("0", 64)
	options := userdata.Options{
		Bundle: "oci://registry.example.com/platform-bundle@sha256:" + standIn, KeyFiles: []string{s.key.PublicFile},
		AgentURL: "https://files.example.com/waybill-node", AgentSHA256: standIn, Token: controlPlane,
	}
	expectError(t, errorOf(userdata.Generate(t.Context(), options)), problem.ErrBadInput, "only workers")

	options.Token = worker
	document, err := userdata.Generate(t.Context(), options)
	must(t, err)
	var config struct {
		Files []struct{ Path, Content string } `yaml:"write_files"`
	}
	must(t, yaml.Unmarshal(document, &config))
	h := s.add("worker-1")
	for _, file := range config.Files {
		h.write(file.Path, file.Content)
	}
	must(t, h.join(h.read("/etc/waybill/join-token")))
	h.expectWhole(hosts[0])
}
