//go:build lab

package lab_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// files maps paths on a machine to files on the host.
type files map[string]string

// A machine is a virtual one. Its kernel is User-mode Linux, so its programs run at the host's speed, but for their system calls.
type machine struct {
	t             *testing.T
	name, address string
	number        int
	kernel        string
	disk, console string
	running       *exec.Cmd
}

// boot makes a machine with Debian's containerd and podman, the agent and more files, and waits until it answers. It ends with the test.
func (l *lab) boot(t *testing.T, name string, more ...files) *machine {
	return l.bootFrom(t, "tree", name, append([]files{l.agentFiles()}, more...)...)
}

// agentFiles installs the agent, and has it trust the lab's key.
func (l *lab) agentFiles() files {
	return files{"/usr/local/bin/waybill-node": l.agent, "/etc/waybill/keys/cosign.pub": filepath.Join(l.keys, "cosign.pub")}
}

// bootFrom boots one of the blank machines in the lab's cache: "tree", or "bare", which has no container runtime.
func (l *lab) bootFrom(t *testing.T, blank, name string, more ...files) *machine {
	address := l.nextAddress()
	l.machines++
	dir := t.TempDir()
	m := &machine{
		t: t, name: name, number: l.machines, address: address,
		kernel: filepath.Join(l.cache, "kernel"), disk: filepath.Join(dir, "disk"), console: filepath.Join(dir, "console"),
	}
	id := make([]byte, 16)
	rand.Read(id)
	all := files{
		"/etc/machine-id": write(t, "id", fmt.Appendf(nil, "%x\n", id)),
		"/etc/hosts":      write(t, "hosts", []byte("127.0.0.1 localhost\n")),
	}
	for _, some := range more {
		maps.Copy(all, some)
	}
	tool.Run(t, tool.System, "mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0,nodiscard",
		"-N", "100000", "-d", l.copyTree(t, blank, all), m.disk, "8G")
	ip(t, fmt.Sprintf("tuntap add tap%d mode tap", m.number))
	ip(t, fmt.Sprintf("link set tap%d master %s up", m.number, bridge))
	t.Cleanup(func() {
		if t.Failed() {
			m.explain()
		}
		m.cutPower()
		check(t, exec.Command("ip", "link", "delete", fmt.Sprint("tap", m.number)).Run())
		l.machines--
	})
	m.powerOn()
	return m
}

// nextAddress returns that of the machine that boots next.
func (l *lab) nextAddress() string { return fmt.Sprint("192.0.2.", 1+l.machines) }

// copyTree returns a temporary copy of the blank machine's files, with more.
func (l *lab) copyTree(t *testing.T, blank string, more files) string {
	// Hard links make the copy free, so it must be beside the original, and no file in it may be written in place.
	dir, err := os.MkdirTemp(l.cache, "tree-")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	tree := filepath.Join(dir, "tree")
	tool.Run(t, tool.System, "cp", "--archive", "--link", filepath.Join(l.cache, blank), tree)
	tool.Run(t, tool.System, "cp", "--recursive", "--remove-destination", "testdata/machine/.", tree)
	for name, source := range more {
		check(t, os.MkdirAll(filepath.Dir(tree+name), 0o755))
		tool.Run(t, tool.System, "cp", "--remove-destination", source, tree+name)
	}
	return tree
}

// runKernel is the script that runs a machine's kernel.
//
// The kubelet wants a clock speed in /proc/cpuinfo. This kernel shows none there, but it does show the name of its host.
// To reboot, the kernel executes its own name, and then finds its network device busy. Named "true", it ends and is started again.
const runKernel = `echo 'clock: 1000.0' >/proc/sys/kernel/hostname; while (exec -a true "$@"); do :; done`

func (m *machine) powerOn() {
	m.t.Helper()
	console, err := os.OpenFile(m.console, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	check(m.t, err)
	defer console.Close()
	m.running = exec.Command("bash", "-ec", runKernel, "bash", m.kernel,
		"mem=1536M", "seccomp=on", "uml_dir="+filepath.Dir(m.disk), "con=null", "con0=null,fd:1", "quiet",
		"ubd0="+m.disk, "root=/dev/ubda", "rw",
		fmt.Sprintf("vec0:transport=tap,ifname=tap%d,mac=52:54:00:00:01:%02[1]x,depth=128,gro=1", m.number),
		"systemd.wants=lab-shell.socket", "systemd.wants=lab-network.service", "systemd.mask=getty.target",
		"systemd.hostname="+m.name, "systemd.setenv=LAB_ADDRESS="+m.address, "systemd.setenv=LAB_GATEWAY="+hostAddress)
	m.running.Stdout, m.running.Stderr = console, console
	// Each program of the machine is a process of the host. They all end with the first in their namespace, even if the test times out.
	m.running.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUTS | syscall.CLONE_NEWPID, Pdeathsig: syscall.SIGKILL}
	check(m.t, m.running.Start())
	eventually(m.t, m.name+" has booted", func() error {
		_, err := m.exchange("true", time.Minute)
		return err
	})
}

// cutPower ends the machine at once. All that it has not written to its disk is lost.
func (m *machine) cutPower() {
	if m.running != nil && m.running.Process != nil {
		_ = m.running.Process.Kill() // It may have ended by itself.
		_ = m.running.Wait()
	}
	m.running = nil
}

// An outcome is how a script ended.
type outcome struct {
	stdout, stderr string
	code           int
}

func (o outcome) err() error {
	return unless(o.code == 0, "exit code %d\n%s\n%s", o.code, o.stdout, o.stderr)
}

func (m *machine) exchange(script string, limit time.Duration) (o outcome, err error) {
	conn, err := net.DialTimeout("tcp", m.address+":2222", 10*time.Second)
	if err != nil {
		return o, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(limit)) // The write fails if this does.
	if _, err := io.WriteString(conn, script+"\n"); err != nil {
		return o, err
	}
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		return o, err
	}
	answer, err := io.ReadAll(conn)
	if err != nil {
		return o, err
	}
	stdout, rest, _ := strings.Cut(string(answer), "\n--lab-exit-- ")
	code, stderr, _ := strings.Cut(rest, "\n")
	o.stdout, o.stderr = strings.TrimSpace(stdout), stderr
	o.code, err = strconv.Atoi(code)
	return o, err
}

// try runs a bash script on the machine, which may fail.
func (m *machine) try(script string) outcome {
	m.t.Helper()
	o, err := m.exchange(script, 2*patience)
	if err != nil {
		m.t.Fatalf("%s: %v", script, err)
	}
	return o
}

// run runs a bash script that must succeed, and returns its output.
func (m *machine) run(script string) string {
	m.t.Helper()
	o := m.try(script)
	if o.code != 0 {
		m.t.Fatalf("%s: exit code %d\n%s\n%s", script, o.code, o.stdout, o.stderr)
	}
	return o.stdout
}

// fetch returns what the machine gets from a web server, or why it does not.
func (m *machine) fetch(address, path string) string {
	o := m.try(`timeout 10 bash -c 'exec 3<>/dev/tcp/` + address + `/80; printf "GET ` + path + ` HTTP/1.0\r\n\r\n" >&3; cat <&3'`)
	return o.stdout + o.stderr
}

// agent runs a command of waybill-node that changes the machine, and that must succeed.
func (m *machine) agent(arguments string) (result node.Result) {
	m.t.Helper()
	o := m.tryAgent(arguments)
	equal(m.t, "exit code", o.code, 0)
	check(m.t, json.Unmarshal([]byte(o.stdout), &result))
	return result
}

func (m *machine) tryAgent(arguments string) outcome {
	m.t.Helper()
	start := time.Now()
	o := m.try(fmt.Sprintf("waybill-node %s --timeout %s -o json", arguments, patience))
	m.t.Logf("waybill-node %s took %s:\n%s", arguments, time.Since(start).Round(time.Second), o.stderr)
	return o
}

// status returns that of the machine's one release.
func (m *machine) status() node.Status {
	m.t.Helper()
	var all struct{ Releases []node.Status }
	check(m.t, json.Unmarshal([]byte(m.run("waybill-node status -o json")), &all))
	equal(m.t, "releases", len(all.Releases), 1)
	return all.Releases[0]
}

// runs returns a text that changes whenever one of the units starts again.
func (m *machine) runs(units ...string) string {
	m.t.Helper()
	return m.run("systemctl show --property=InvocationID " + strings.Join(units, " "))
}

// explain logs what may tell why a scenario failed.
func (m *machine) explain() {
	o, err := m.exchange("systemctl --failed; tail -n 15 /var/log/pods/*/*/*.log || :; journalctl -b -n 120 --no-pager | cut -c 1-400",
		time.Minute)
	if err != nil {
		console, _ := os.ReadFile(m.console)
		o.stdout = fmt.Sprintf("%v\n%s", err, console[max(0, len(console)-4000):])
	}
	m.t.Logf("%s says:\n%s", m.name, o.stdout)
}
