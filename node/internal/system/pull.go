package system

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// pullTimeout is a last resort: the source gives up on a download that stalls.
const pullTimeout = 2 * time.Hour

// pull makes a runtime pull an image from a temporary registry on loopback.
//
// This way the image can come from an archive as well as from a registry, the runtime needs no registry settings yet, it fetches only the
// layers that it lacks, and the image keeps its name and its digest.
func (l *Live) pull(ctx context.Context, runtime Runtime, name string, from Source) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	// Other users of the host can reach the port, but cannot guess this repository name.
	secret := strings.ToLower(rand.Text())
	mux := http.NewServeMux()
	mux.Handle("GET /v2/{$}", from)
	mux.Handle("GET /v2/"+secret+"/", from)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go server.Serve(listener) //nolint:errcheck // If it fails before Close, the pull fails and reports that.
	defer server.Close()

	settings, err := os.MkdirTemp("", "waybill-pull-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(settings)
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	pull := l.pullIntoContainerd
	if runtime == Podman {
		pull = l.pullIntoPodman
	}
	if err := pull(ctx, name, settings, listener.Addr().String(), secret); err != nil {
		return cmp.Or(from.Err(), err)
	}
	return nil
}

func (l *Live) pullIntoContainerd(ctx context.Context, name, settings, address, prefix string) error {
	registry, _, _ := strings.Cut(name, "/")
	if err := os.Mkdir(filepath.Join(settings, registry), 0o700); err != nil {
		return err
	}
	hosts := fmt.Sprintf("server = %[1]q\noverride_path = true\n\n[host.%[1]q]\noverride_path = true\n", "http://"+address+"/v2/"+prefix)
	if err := os.WriteFile(filepath.Join(settings, registry, "hosts.toml"), []byte(hosts), 0o600); err != nil {
		return err
	}
	_, err := l.execute(ctx, nil, l.find("ctr"), kubeletNamespace, "images", "pull", "--hosts-dir="+settings, name)
	return err
}

func (l *Live) pullIntoPodman(ctx context.Context, name, settings, address, prefix string) error {
	repository, _, _ := strings.Cut(name, "@")
	file := filepath.Join(settings, "registries.conf")
	registries := fmt.Sprintf("[[registry]]\nprefix = %q\nlocation = %q\ninsecure = true\n", repository, address+"/"+prefix+"/image")
	if err := os.WriteFile(file, []byte(registries), 0o600); err != nil {
		return err
	}
	_, err := l.execute(ctx, []string{"CONTAINERS_REGISTRIES_CONF=" + file}, l.find("podman"), "pull", "--quiet", name)
	return err
}
