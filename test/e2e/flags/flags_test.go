//go:build e2e

// Package flags proves the table of flags and feature gates on the real Kubernetes programs.
package flags

import (
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

const oldest, newest = 29, 34

// programs maps each program to the label that gives it flags.
var programs = map[string]string{
	"kubelet":                 "kubelet_options",
	"kube-proxy":              "kubeproxy_options",
	"kube-apiserver":          "kubeapi_options",
	"kube-controller-manager": "kubecontroller_options",
	"kube-scheduler":          "kubescheduler_options",
}

// tableNames returns the names in a section of the table, each with whether it was gone before 1.28.
func tableNames(t *testing.T, section string) map[string]bool {
	t.Helper()
	text, err := os.ReadFile("../../../builder/internal/kubeapi/flags.txt")
	if err != nil {
		t.Fatal(err)
	}
	_, lines, _ := strings.Cut(string(text), "["+section+"]\n")
	lines, _, _ = strings.Cut(lines, "\n\n")
	names := map[string]bool{}
	for line := range strings.Lines(lines) {
		names[strings.Fields(line)[0]] = strings.Contains(line, "..1.27")
	}
	if len(names) == 0 {
		t.Fatalf("the table has no %s", section)
	}
	return names
}

var (
	shared         = builder.New(builder.Options{})
	findingPattern = regexp.MustCompile(`the (?:flag --|feature gate )([\w-]+)`)
)

// objections returns what Waybill says of options in a minor: an error or a warning, by flag or gate.
func objections(t *testing.T, minor int, label, options string) map[string]string {
	t.Helper()
	_, problems := shared.Labels(builder.Input{
		File: "-", Stdin: strings.NewReader(fmt.Sprintf("kube_tag=v1.%d.0", minor)), Set: []string{label + "=" + options},
	})
	found := map[string]string{}
	for _, p := range problems {
		if m := findingPattern.FindStringSubmatch(p.Message); m != nil {
			found[m[1]] = string(p.Severity)
		} else if p.Severity == "error" {
			t.Fatal(p)
		}
	}
	return found
}

// run returns all that a program prints. Each use ends while it reads its flags.
func run(t *testing.T, minor int, program string, args ...string) string {
	t.Helper()
	out, _ := tool.Command(t, tool.Path(t, fmt.Sprintf("kubernetes-1.%d", minor), program), args...).CombinedOutput()
	return string(out)
}

func matches(pattern, text string) map[string]bool {
	found := map[string]bool{}
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found[strings.ReplaceAll(m[1], "_", "-")] = true
	}
	return found
}

func check(t *testing.T, name string, has bool, objection string) {
	t.Helper()
	if want := map[bool]string{false: "error"}[has]; objection != want {
		t.Errorf("%s: the program has it: %v, but Waybill's objection is %q", name, has, objection)
	}
}

func TestFlags(t *testing.T) {
	for minor := oldest; minor <= newest; minor++ {
		for program, label := range programs {
			t.Run(fmt.Sprintf("1.%d/%s", minor, program), func(t *testing.T) {
				t.Parallel()
				listed, table := matches(`(?m)^ {2,6}(?:-\w, )?--([\w-]+)`, run(t, minor, program, "--help")), tableNames(t, program)
				if len(listed) == 0 {
					t.Fatal("--help lists no flag")
				}
				all := maps.Clone(table)
				maps.Copy(all, listed)
				names := slices.Sorted(maps.Keys(all))
				// An empty OIDC prefix is refused for a reason of its own.
				options := regexp.MustCompile(`--oidc-\w+-prefix=`).ReplaceAllString("--"+strings.Join(names, "= --")+"=", "${0}oidc:")
				objection := objections(t, minor, label, options)
				for _, name := range names {
					has := listed[name]
					// Help hides deprecated flags, so each other one is tried. One that is long gone is tried on the oldest only.
					if !has && (!table[name] || minor == oldest) {
						has = !strings.Contains(run(t, minor, program, "--"+name+"=0", "--no-such-flag"), "unknown flag: --"+name)
					}
					check(t, name, has, objection[name])
				}
			})
		}
	}
}

func TestFeatureGates(t *testing.T) {
	for minor := oldest; minor <= newest; minor++ {
		t.Run(fmt.Sprintf("1.%d", minor), func(t *testing.T) {
			t.Parallel()
			// Help lists only alpha and beta gates, while the metrics have all.
			has := matches(`(?m)^kubernetes_feature_enabled\{name="(\w+)"`, schedulerMetrics(t, minor))
			all := tableNames(t, "feature-gates")
			maps.Copy(all, has)
			names := slices.Sorted(maps.Keys(all))
			for program, label := range programs {
				for name := range matches(`([A-Z]\w+)=true\|false`, run(t, minor, program, "--help")) {
					if !has[name] {
						t.Errorf("%s has the gate %s, which the scheduler lacks", program, name)
					}
				}
				objection := objections(t, minor, label, "--feature-gates="+strings.Join(names, "=true,")+"=true")
				for _, name := range names {
					check(t, name, has[name], objection[name])
				}
			}
			if out := run(
				t,
				minor,
				"kube-apiserver",
				"--feature-gates=CSIMigration=true",
				"--version",
			); !strings.Contains(
				out,
				"unrecognized feature gate",
			) {
				t.Errorf("a removed gate does not stop the API server:\n%s", out)
			}
		})
	}
}

// schedulerMetrics starts a scheduler that has no API server, and returns its metrics.
func schedulerMetrics(t *testing.T, minor int) string {
	t.Helper()
	port := tool.FreePort(t)
	cmd := tool.Command(
		t,
		tool.Path(t, fmt.Sprintf("kubernetes-1.%d", minor), "kube-scheduler"),
		"--master=http://127.0.0.1:1",
		"--leader-elect=false",
		"--bind-address=127.0.0.1",
		fmt.Sprintf("--secure-port=%d", port),
		"--authorization-always-allow-paths=/metrics",
	)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	// Its certificate is one that it has just made.
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}, Timeout: time.Minute}
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if response, err := client.Get(fmt.Sprintf("https://127.0.0.1:%d/metrics", port)); err == nil {
			text, err := io.ReadAll(response.Body)
			if response.Body.Close(); err == nil && response.StatusCode == http.StatusOK {
				return string(text)
			}
		}
	}
	t.Fatal("the scheduler served no metrics")
	return ""
}
