// Package etcd checks whether an etcd cluster keeps its quorum without one member. It uses etcd's JSON gateway, so that the node's
// program needs no gRPC client.
package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/waybill-dev/waybill/internal/textfile"
)

type member struct {
	ID         string   `json:"ID"`
	Name       string   `json:"name"`
	ClientURLs []string `json:"clientURLs"`
	IsLearner  bool     `json:"isLearner"`
}

// CanSpare returns nil if the members other than the local one are a healthy quorum. That is impossible in a cluster of one or two
// members, so there it returns nil if all members are healthy.
func CanSpare(ctx context.Context, access Access) error {
	client, err := access.client()
	if err != nil {
		return fmt.Errorf("loading the credentials for etcd: %w", err)
	}
	defer client.CloseIdleConnections()
	var list struct {
		Header struct {
			MemberID string `json:"member_id"`
		} `json:"header"`
		Members []member `json:"members"`
	}
	if err := call(ctx, client, http.MethodPost, access.Endpoint+"/v3/cluster/member/list", &list); err != nil {
		return fmt.Errorf("listing etcd's members: %w", err)
	}
	var (
		voters, healthyOthers int
		unhealthy             []string
	)
	for _, m := range list.Members {
		if m.IsLearner {
			continue
		}
		voters++
		if !m.healthy(ctx, client) {
			unhealthy = append(unhealthy, cmp.Or(m.Name, m.ID))
		} else if m.ID != list.Header.MemberID {
			healthyOthers++
		}
	}
	if healthyOthers > voters/2 || (voters > 0 && len(unhealthy) == 0) {
		return nil
	}
	return fmt.Errorf("etcd would have no quorum without this node; of its %d members, these are not healthy: %s",
		voters, strings.Join(unhealthy, ", "))
}

func (m member) healthy(ctx context.Context, client *http.Client) bool {
	for _, url := range m.ClientURLs {
		var answer struct {
			Health string `json:"health"`
		}
		if call(ctx, client, http.MethodGet, url+"/health", &answer) == nil && answer.Health == "true" {
			return true
		}
	}
	return false
}

func call(ctx context.Context, client *http.Client, method, url string, out any) error {
	var body io.Reader
	if method == http.MethodPost {
		body = strings.NewReader("{}")
	}
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", url, response.Status)
	}
	return json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(out)
}

// Access holds the address of the local member, and the files to authenticate with.
type Access struct{ Endpoint, CAFile, CertFile, KeyFile string }

// FindAccess looks in a folder such as /etc/kubernetes for etcdctl.env, or else for the files of a member that kubeadm runs.
func FindAccess(dir string) (access Access, found bool, err error) {
	text, err := textfile.ReadBytes(filepath.Join(dir, "etcdctl.env"))
	if !errors.Is(err, fs.ErrNotExist) {
		return ParseAccess(string(text)), err == nil, err
	}
	pki := filepath.Join(dir, "pki", "etcd")
	access = Access{
		Endpoint: "https://127.0.0.1:2379", CAFile: filepath.Join(pki, "ca.crt"),
		CertFile: filepath.Join(pki, "healthcheck-client.crt"), KeyFile: filepath.Join(pki, "healthcheck-client.key"),
	}
	for _, file := range []string{filepath.Join(dir, "manifests", "etcd.yaml"), access.CertFile} {
		_, err := os.Stat(file)
		if errors.Is(err, fs.ErrNotExist) {
			return Access{}, false, nil
		} else if err != nil {
			return Access{}, false, err
		}
	}
	return access, true, nil
}

// ParseAccess reads the variables of etcdctl from lines such as `export ETCDCTL_CERT=/path`.
func ParseAccess(text string) Access {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		values[name] = strings.Trim(value, `"'`)
	}
	endpoint, _, _ := strings.Cut(values["ETCDCTL_ENDPOINTS"], ",")
	return Access{Endpoint: endpoint, CAFile: values["ETCDCTL_CACERT"], CertFile: values["ETCDCTL_CERT"], KeyFile: values["ETCDCTL_KEY"]}
}

func (a Access) client() (*http.Client, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if a.CAFile != "" {
		authority, err := textfile.ReadBytes(a.CAFile)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(authority)
	}
	if a.CertFile != "" {
		certificate, err := textfile.ReadBytes(a.CertFile)
		if err != nil {
			return nil, err
		}
		key, err := textfile.ReadBytes(a.KeyFile)
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	// Members are reached directly, never through the host's proxy.
	return &http.Client{Transport: &http.Transport{TLSClientConfig: config}, Timeout: 10 * time.Second}, nil
}
