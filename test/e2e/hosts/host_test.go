//go:build e2e

// Package hosts_test hands the host files of the built-in components to the programs that read them.
package hosts_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/waybill-dev/waybill/test/internal/hostfiles"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// A host has a node's files at their real paths, in mount and network namespaces of its own.
// Its /etc, /opt, /run, /var/lib and /var/log are temporary folders, and kernel settings are read-only.
type host struct {
	*hostfiles.Node
	t    *testing.T
	root string
	// pid is the process that keeps the namespaces.
	pid string
}

const isolate = `set -e
mount -n --bind -o ro /proc/sys /proc/sys
for dir in $(findmnt --submounts --list --noheadings --output TARGET /sys); do mount -n -o remount,bind,ro "$dir"; done
for dir in /etc /opt /run /var/lib /var/log; do mount -n --bind "$1$dir" "$dir"; done
ip link set lo up
echo ready
exec sleep infinity`

func newHost(t *testing.T, node *hostfiles.Node) *host {
	t.Helper()
	h := &host{Node: node, t: t, root: t.TempDir()}
	for _, dir := range []string{"etc", "opt", "run", "var/lib", "var/log"} {
		must(t, os.MkdirAll(h.path(dir), 0o755))
	}
	h.write("/etc/passwd", "root:x:0:0::/root:/bin/sh\n", 0o644)
	h.write("/etc/group", "root:x:0:\n", 0o644)
	h.write("/etc/hosts", "127.0.0.1 localhost\n", 0o644)
	h.write("/etc/machine-id", "0123456789abcdef0123456789abcdef\n", 0o644)
	for path, content := range node.Content {
		h.write(path, content, fs.FileMode(node.File(path).Mode))
	}

	keeper := tool.Command(t, "unshare", "--mount", "--net", "sh", "-c", isolate, "isolate", h.root)
	keeper.Stderr = os.Stderr
	stdout, err := keeper.StdoutPipe()
	must(t, err)
	must(t, keeper.Start())
	t.Cleanup(func() { _ = keeper.Wait() }) // it is killed when the test ends
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		t.Fatal("the host's namespaces could not be set up")
	}
	h.pid = strconv.Itoa(keeper.Process.Pid)
	return h
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// path returns where the test finds one of the host's files.
func (h *host) path(path string) string { return filepath.Join(h.root, path) }

func (h *host) write(path, content string, mode fs.FileMode) {
	h.t.Helper()
	must(h.t, os.MkdirAll(filepath.Dir(h.path(path)), 0o755))
	must(h.t, os.WriteFile(h.path(path), []byte(content), mode))
}

func (h *host) read(path string) string {
	h.t.Helper()
	content, err := os.ReadFile(h.path(path))
	must(h.t, err)
	return string(content)
}

// command returns a command on the host, with the programs of a set of tools first on its PATH.
func (h *host) command(set string, args ...string) *exec.Cmd {
	h.t.Helper()
	path := os.Getenv("PATH")
	if set != tool.System {
		path = filepath.Join(os.Getenv("WAYBILL_TOOLS"), set, "bin") + ":" + path
	}
	return tool.Command(h.t, "nsenter", append([]string{"--target", h.pid, "--mount", "--net", "env", "PATH=" + path}, args...)...)
}

func (h *host) run(set string, args ...string) string {
	h.t.Helper()
	return tool.Output(h.t, h.command(set, args...))
}

// connect puts hosts on one link, the nth with the address 192.0.2.n. The first holds the switch.
func connect(hosts ...*host) {
	hosts[0].run(tool.System, "ip", "link", "add", "name", "eth0", "type", "bridge")
	for i, h := range hosts {
		if i > 0 {
			hosts[0].run(tool.System, "sh", "-ec", fmt.Sprintf(
				"ip link add name port%d type veth peer name eth0 netns %s; ip link set port%[1]d master eth0 up", i, h.pid))
		}
		h.run(tool.System, "sh", "-ec", fmt.Sprintf("ip address add 192.0.2.%d/24 dev eth0; ip link set eth0 up", i+1))
	}
}

// inNetwork calls open, which makes a socket, in the host's network namespace.
func inNetwork[Socket any](h *host, open func() (Socket, error)) (socket Socket, err error) {
	namespace, err := os.Open("/proc/" + h.pid + "/ns/net")
	if err != nil {
		return socket, err
	}
	defer namespace.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			socket, err = open()
		}
	}()
	<-done
	return socket, err
}

func (h *host) dial(ctx context.Context, network, address string) (net.Conn, error) {
	return inNetwork(h, func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) })
}

func (h *host) listen(address string) net.Listener {
	h.t.Helper()
	listener, err := inNetwork(h, func() (net.Listener, error) { return net.Listen("tcp", address) })
	must(h.t, err)
	return listener
}

// answers reports whether a URL gives 200 to an anonymous caller on the host, as a probe is.
func (h *host) answers(url string) bool {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
		DialContext:       h.dial,
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
	}}
	response, err := client.Get(url)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
