//go:build lab

package lab_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// guideSection returns the blocks of code in a section of docs/cluster.md, joined.
func guideSection(t *testing.T, heading string) string {
	page, err := os.ReadFile(filepath.Join(built.Root(t), "docs", "cluster.md"))
	check(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	var code string
	for _, block := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(section, -1) {
		code += block[1]
	}
	return code
}

// guideRelease builds the guide's release, with flannel and CoreDNS as its addons.
func (l *lab) guideRelease(t *testing.T, version string, p programs) release {
	var file struct{ Labels map[string]string }
	check(t, yaml.Unmarshal([]byte(guideSection(t, "The release")), &file))
	labels := []string{"network_driver=flannel", "flannel_tag=v0.27.4", "coredns_enabled=true", "coredns_tag=v1.8.4"}
	for name, value := range file.Labels {
		if name != "kube_tag" {
			labels = append(labels, name+"="+value)
		}
	}
	return l.carrying(t, version, p, labels...)
}

// followGuide boots six machines that have no container runtime, and runs the guide's commands word for word.
func (l *lab) followGuide(t *testing.T, r release) *fleet {
	f := &fleet{t: t, lab: l, dir: filepath.Dir(l.archive(t, r)), web: r.web}
	check(t, os.Link(filepath.Join(l.keys, "cosign.pub"), filepath.Join(f.dir, "cosign.pub")))
	identity := filepath.Join(f.dir, "identity")
	tool.Run(t, tool.System, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", identity)
	config := "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel error\nIdentityFile " + identity + "\n"
	for _, name := range []string{"cp-1", "cp-2", "cp-3", "worker-1", "worker-2", "worker-3"} {
		m := l.bootFrom(t, "bare", name, files{"/root/.ssh/authorized_keys": identity + ".pub"})
		equal(t, "programs", m.try("command -v waybill-node containerd runc podman kubeadm curl iptables").stdout, "")
		m.run("systemctl start ssh")
		f.machines = append(f.machines, m)
		config += fmt.Sprintf("Host %s\nHostName %s\n", name, m.address)
	}
	check(t, os.WriteFile(filepath.Join(f.dir, "ssh_config"), []byte(config), 0o600))

	commands := strings.Split("\n"+guideSection(t, "Twelve commands"), "\n$ ")[1:]
	equal(t, "commands in the guide", len(commands), 12)
	for _, command := range commands {
		if server, found := strings.CutSuffix(command, " &"); found {
			f.variables = append(f.variables, "BUNDLE="+f.serve(server))
			continue
		}
		printed := regexp.MustCompile(`waybill-node join .*--token (\S+)`).FindAllStringSubmatch(f.run(command), -1)
		if len(printed) == 2 {
			f.variables = append(f.variables, "CONTROL_PLANE_TOKEN="+printed[0][1], "WORKER_TOKEN="+printed[1][1])
		}
	}
	return f
}

// shell returns a command for the guide's machine at the site, which has waybill, the archive and root's access to the hosts.
func (f *fleet) shell(command string) *exec.Cmd {
	const remote = `ssh() { command ssh -F ssh_config "$@"; }; scp() { command scp -F ssh_config "$@"; }` + "\n"
	cmd := tool.Command(f.t, tool.Path(f.t, tool.System, "bash"), "-euc", remote+command)
	cmd.Dir = f.dir
	cmd.Env = append(append(cmd.Env, "PATH="+filepath.Dir(f.lab.waybill)+":"+os.Getenv("PATH")), f.variables...)
	return cmd
}

// run runs a command at the site that must succeed, and returns what it prints.
func (f *fleet) run(command string) string {
	f.t.Helper()
	start := time.Now()
	output, err := f.shell(command).CombinedOutput()
	f.t.Logf("$ %s\n%s(%s)", strings.TrimSpace(command), output, time.Since(start).Round(time.Second))
	check(f.t, err)
	return string(output)
}

// serve starts `waybill serve` in place of the one before it, and returns the first address that it prints.
func (f *fleet) serve(command string) string {
	f.t.Helper()
	printed := write(f.t, "printed", nil)
	if f.server != nil {
		check(f.t, f.server.Process.Kill())
		eventually(f.t, "the server has ended", func() error { return unless(!tool.Listening(siteAddress)(), "it still listens") })
	}
	f.server = f.shell("exec " + command + " >" + printed)
	var address string
	tool.Serve(f.t, f.server, func() (whole bool) {
		text, err := os.ReadFile(printed)
		check(f.t, err)
		address, _, whole = strings.Cut(string(text), "\n")
		return whole
	})
	return address
}
