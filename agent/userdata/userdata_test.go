package userdata

import (
	"crypto/sha256"
	"encoding/base64"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	ignition "github.com/coreos/ignition/v2/config/v3_3"
	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/waybill-dev/waybill/test/errkind"
)

const standInAgent = "#!/bin/sh\necho \"agent: $*\"\n"

func example() inputs {
	return inputs{
		Options: Options{
			Bundle: fmt.Sprintf("oci://registry.example.com:5000/k8s/platform-bundle@sha256:%x",
				sha256.Sum256([]byte("stand-in bundle"))),
			AgentURL: "https://files.example.com/waybill-node", AgentSHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(standInAgent))),
			Facts: map[string]string{"api_server": "https://api.example.com:6443"},
		},
		keys: [][]byte{[]byte("stand-in key\n")}, CA: []byte("stand-in authority\n"), logins: []byte("{}"),
	}
}

type fataler interface{ Fatal(...any) }

func must(t fataler, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func decodeBase64(t fataler, text string) string {
	content, err := base64.StdEncoding.DecodeString(text)
	must(t, err)
	return string(content)
}

// fromIgnition returns the files as Ignition's own parser finds them.
func fromIgnition(t fataler, options inputs) map[string]string {
	document, err := ignitionConfig(options)
	must(t, err)
	config, report, err := ignition.Parse(document)
	if err != nil || len(report.Entries) > 0 {
		t.Fatal(err, report)
	}
	files := map[string]string{}
	for _, file := range config.Storage.Files {
		files[file.Path] = decodeBase64(t, strings.TrimPrefix(*file.Contents.Source, "data:;base64,"))
	}
	for _, unit := range config.Systemd.Units {
		files["/etc/systemd/system/"+unit.Name] = *unit.Contents
	}
	return files
}

func fromCloudInit(t fataler, options inputs) map[string]string {
	document, err := cloudInit(options)
	must(t, err)
	var config struct {
		Files []struct{ Path, Encoding, Content string } `yaml:"write_files"`
	}
	must(t, yaml.Unmarshal(document, &config))
	files := map[string]string{}
	for _, file := range config.Files {
		files[file.Path] = file.Content
		if file.Encoding == "b64" {
			files[file.Path] = decodeBase64(t, file.Content)
		}
	}
	return files
}

func TestBothFormatsCarryAnyTextUnchanged(t *testing.T) {
	must(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		options := example()
		fact := rapid.StringOf(rapid.RuneFrom([]rune(`a1 '"%$#:*&!{}[]\-é`))).Draw(t, "fact")
		content := rapid.StringOf(rapid.RuneFrom([]rune("a \t\n\n\r#:-\x00é"))).Draw(t, "content")
		options.Facts["password"], options.extra = fact, []file{{"/etc/file", 0o600, []byte(content)}}
		files := fromIgnition(t, options)
		if diff := cmp.Diff(files, fromCloudInit(t, options)); diff != "" {
			t.Fatal(diff)
		}
		var node settings
		must(t, yaml.Unmarshal([]byte(files["/etc/waybill/node.yaml"]), &node))
		if node.Facts["password"] != fact || files["/etc/file"] != content {
			t.Fatalf("got %q and %q", node.Facts["password"], files["/etc/file"])
		}
	})
}

// firstBoot runs the script with its paths moved into a temporary folder, on a machine named Worker-7.
func firstBoot(t *testing.T, options inputs, root string) (output string, err error) {
	if options.Agents == nil {
		options.Agents = []download{{"*", options.AgentURL, options.AgentSHA256}}
	}
	files := fromIgnition(t, options)
	files["/tools/uname"] = "#!/bin/sh\nif [ $1 = -m ]; then echo aarch64; else echo Worker-7; fi\n"
	files["/tools/sync"] = "#!/bin/sh\n"
	moved := strings.NewReplacer("/etc/", root+"/etc/", "/usr/local/", root+"/usr/local/", "/opt/", root+"/opt/", "/var/", root+"/var/")
	files[scriptFile] = moved.Replace(files[scriptFile])
	for name, content := range files {
		if _, err := os.Stat(root + name); err != nil {
			must(t, os.MkdirAll(filepath.Dir(root+name), 0o755))
			must(t, os.WriteFile(root+name, []byte(content), 0o700))
		}
	}
	cmd := exec.CommandContext(t.Context(), "sh", root+scriptFile)
	cmd.Env = []string{"PATH=" + root + "/tools:" + os.Getenv("PATH")}
	text, err := cmd.CombinedOutput()
	return string(text), err
}

func TestFirstBootRunsOnlyTheAgentWithTheChecksum(t *testing.T) {
	const query = `a='$(false)'&b=%41`
	downloads := make(chan string, 2)
	downloads <- "#!/bin/sh\necho other\n"
	downloads <- standInAgent
	close(downloads)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == query {
			fmt.Fprint(w, <-downloads)
		}
	}))
	defer server.Close()
	options, root := example(), t.TempDir()
	options.AgentURL, options.Facts = server.URL+"/agent?"+query, nil

	output, err := firstBoot(t, options, root)
	if left, _ := os.ReadDir(root + "/opt/bin"); err == nil || !strings.Contains(output, "does not have the checksum") || len(left) > 0 {
		t.Fatalf("with another download: %v, %q, leaving %v", err, output, left)
	}
	// The second time there is nothing to download, and the name is known already.
	for range 2 {
		if output, err := firstBoot(t, options, root); err != nil || output != "agent: apply "+options.Bundle+" --adopt\n" {
			t.Fatalf("got %v, %q", err, output)
		}
	}
	text, err := os.ReadFile(root + "/etc/waybill/node.yaml")
	must(t, err)
	var node settings
	must(t, yaml.Unmarshal(text, &node))
	if node.Facts["node_name"] != "worker-7" {
		t.Errorf("node.yaml has:\n%s", text)
	}
}

func TestFirstBootTakesTheAgentForItsMachineAndLinksToTheReleases(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, standInAgent) }))
	defer server.Close()
	options, root := example(), t.TempDir()
	options.Agents = []download{{machineOf("linux/amd64"), server.URL, strings.Repeat("0", 64)}}
	if output, err := firstBoot(t, options, t.TempDir()); err == nil || !strings.Contains(output, "no waybill-node for aarch64") {
		t.Fatalf("with no agent for the machine: %v, %q", err, output)
	}
	options.Agents = append(options.Agents, download{machineOf("linux/arm64"), server.URL, options.AgentSHA256})
	options.extra = []file{{Path: "/opt/bin/waybill-node", Content: []byte(standInAgent)}}
	must(t, os.MkdirAll(root+"/usr/local/bin", 0o755))
	output, err := firstBoot(t, options, root)
	if target, _ := os.Readlink(root + "/usr/local/bin/waybill-node"); err != nil || target != root+"/opt/bin/waybill-node" {
		t.Fatalf("got %v, %q, and a link to %q", err, output, target)
	}
}

// standInToken returns a token whose secret starts with the letter for workers or for the control plane.
func standInToken(mark string) string {
	return "abcdef." + mark + strings.Repeat("s", 26) + "." + strings.Repeat("0", 64) + "@192.0.2.1:6443"
}

func TestFirstBootJoinsWithTheTokenOffTheCommandLine(t *testing.T) {
	const joiningAgent = "#!/bin/sh\necho \"$TOKEN: $*\"\n[ -e \"$0.tried\" ] || ! touch \"$0.tried\"\n"
	options, root := example(), t.TempDir()
	options.Token, options.AgentSHA256 = standInToken("w"), fmt.Sprintf("%x", sha256.Sum256([]byte(joiningAgent)))
	options.extra = []file{{Path: "/opt/bin/waybill-node", Content: []byte(joiningAgent)}}
	for _, succeeds := range []bool{false, true} {
		output, err := firstBoot(t, options, root)
		_, gone := os.Stat(root + tokenFile)
		want := options.Token + ": join " + options.Bundle + " --token env://TOKEN --adopt\n"
		if output != want || (err == nil) != succeeds || (gone != nil) != succeeds {
			t.Fatalf("got %v and %q, and of the token's file %v", err, output, gone)
		}
	}
}

func TestOnlyAWholeTokenForWorkersIsTaken(t *testing.T) {
	t.Setenv("GIVEN", standInToken("w")+"\n")
	if token, err := readToken(Options{Token: "env://GIVEN"}); err != nil || token != standInToken("w") {
		t.Errorf("got %q, %v", token, err)
	}
	for _, options := range []Options{
		{Token: standInToken("c")}, {Token: standInToken("w"), Group: "control-plane"}, {Token: standInToken("w")[:60]}, {Token: "env://"},
	} {
		if _, err := readToken(options); errkind.Of(err) != errkind.BadInput || strings.Contains(err.Error(), "sss") {
			t.Errorf("%+v: got %v", options, err)
		}
	}
}

func TestFirstBootLeavesAReleaseThatWasAppliedMeanwhile(t *testing.T) {
	const failingAgent = "#!/bin/sh\necho \"agent: $*\"\nexit 1\n"
	options, root := example(), t.TempDir()
	options.Alongside, options.AgentSHA256 = true, fmt.Sprintf("%x", sha256.Sum256([]byte(failingAgent)))
	options.extra = []file{{Path: "/opt/bin/waybill-node", Content: []byte(failingAgent)}}
	for _, step := range []struct {
		release, state string
		tries          bool
	}{
		{"of-the-image", `{"source": "base.tar"}`, true},
		{"platform", `{"source": "` + options.Bundle + `"}`, true},
		{"platform", `{"source": "by-hand.tar", "journal": {}}`, true},
		{"platform", `{"source": "by-hand.tar"}`, false},
	} {
		folder := root + "/var/lib/waybill/releases/" + step.release
		must(t, os.MkdirAll(folder, 0o700))
		must(t, os.WriteFile(folder+"/state.json", []byte(step.state), 0o600))
		output, err := firstBoot(t, options, root)
		_, notDone := os.Stat(root + "/etc/waybill/first-boot.done")
		tried := strings.Contains(output, "--adopt --alongside")
		if tried != step.tries || (err != nil) != tried || (notDone != nil) != tried {
			t.Fatalf("with the state %s: %v, %q", step.state, err, output)
		}
	}
}

func TestBadOptionsAreRefusedWithoutTheirSecrets(t *testing.T) {
	for words, spoil := range map[string]func(*inputs){
		"by digest":      func(o *inputs) { o.Bundle = "oci://user:hunter2@registry.example.com/platform-bundle:1.0" },
		"agent's URL":    func(o *inputs) { o.AgentURL = "file:///hunter2" },
		"64 hexadecimal": func(o *inputs) { o.AgentSHA256 = "abc" },
		"HOST/PREFIX":    func(o *inputs) { o.ImageMirror = "https://user:hunter2@mirror.example.com" },
		"one line":       func(o *inputs) { o.Facts["password"] = "hunter2\nruncmd: []" },
		"absolute path":  func(o *inputs) { o.extra = []file{{Path: "/etc/../x"}} },
		"is a folder":    func(o *inputs) { o.extra = []file{{Path: folder + "/keys"}} },
		"written twice":  func(o *inputs) { o.extra = []file{{Path: scriptFile}} },
	} {
		options := example()
		spoil(&options)
		_, err := cloudInit(options)
		if errkind.Of(err) != errkind.BadInput || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", words, err)
		}
	}
}
