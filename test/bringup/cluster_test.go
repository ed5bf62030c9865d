package bringup_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/waybill-dev/waybill/internal/etcd"
)

// A cluster stands in for the hosts' kubelets, etcd members and API servers. They run wherever a host has their files, and catch up with
// those files before each request.
type cluster struct {
	t     *testing.T
	mutex sync.Mutex
	hosts []*host
	state
	// afterChange, if set, is called after each request that has changed something, with the mutex held.
	afterChange func()
}

type state struct {
	members []etcd.Member
	// objects holds JSON by its path on the API server.
	objects map[string][]byte
	lastID  int
	// encrypted says whether etcd holds an encrypted Secret.
	encrypted bool
}

func (s state) clone() state {
	s.members, s.objects = slices.Clone(s.members), maps.Clone(s.objects)
	return s
}

const (
	etcdManifest = "/etc/kubernetes/manifests/etcd.yaml"
	etcdLog      = "/var/lib/etcd/member/wal/0.wal"
	kubeletUnit  = "/etc/systemd/system/kubelet.service"
	nodesPath    = "/api/v1/nodes"
)

func (h *host) etcdFlag(name string) string {
	return regexp.MustCompile(`--` + name + `=([^"'\s]+)`).FindStringSubmatch(h.read(etcdManifest))[1]
}

func (h *host) peerURL() string { return "https://" + h.address + ":2380" }

func (c *cluster) memberOf(h *host) int {
	return slices.IndexFunc(c.members, func(m etcd.Member) bool { return m.PeerURLs[0] == h.peerURL() })
}

func (c *cluster) runs(h *host) bool {
	return !h.down && h.has(etcdManifest) && h.has(etcdLog) && c.memberOf(h) >= 0
}

func (c *cluster) catchUp() {
	for _, h := range c.hosts {
		if h.down || !h.has(kubeletUnit) {
			continue
		}
		if h.has(etcdManifest) && !h.has(etcdLog) {
			c.startMember(h)
		}
		if c.objects[nodesPath+"/"+h.name] == nil && c.canRegister(h) {
			var node corev1.Node
			node.Name = h.name
			node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: h.address}}
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
			c.put(nodesPath+"/"+h.name, node)
		}
	}
}

// canRegister reports whether the host's kubelet has its name, and the CA of a running API server.
func (c *cluster) canRegister(h *host) bool {
	const ca = pki + "ca.crt"
	return h.has(ca) && strings.Contains(h.read(kubeletUnit), "--hostname-override="+h.name) &&
		slices.ContainsFunc(c.hosts, func(server *host) bool { return c.runs(server) && server.read(ca) == h.read(ca) })
}

func (c *cluster) startMember(h *host) {
	if h.etcdFlag("initial-cluster-state") == "new" {
		if len(c.members) > 0 {
			c.t.Errorf("%s starts a second etcd", h.name)
		}
		c.addMember(h.peerURL(), false)
	}
	listed, i := h.etcdFlag("initial-cluster"), c.memberOf(h)
	unlisted := func(m etcd.Member) bool { return !strings.Contains(listed, "="+m.PeerURLs[0]) }
	if i < 0 || strings.Count(listed, "=") != len(c.members) || slices.ContainsFunc(c.members, unlisted) {
		return // etcd exits if the flag and the cluster disagree.
	}
	c.members[i].Name, c.members[i].ClientURLs = h.name, []string{h.etcdFlag("advertise-client-urls")}
	h.write(etcdLog, "")
}

func (c *cluster) addMember(peerURL string, learner bool) {
	c.lastID++
	c.members = append(c.members, etcd.Member{ID: fmt.Sprint(c.lastID), PeerURLs: []string{peerURL}, IsLearner: learner})
}

func (c *cluster) put(name string, object any) {
	c.objects[name], _ = json.Marshal(object) // The test's own types always encode.
}

// serve listens on a port of a host. The handshake fails unless the host's etcd runs, and the handler refuses a stranger's certificate.
func (c *cluster) serve(h *host, port int, pair, ca string, handle func(*host, *http.Request) (int, any)) {
	listener, err := net.Listen("tcp", fmt.Sprintf("%s:%d", h.address, port))
	must(c.t, err)
	configure := func(*tls.ClientHelloInfo) (*tls.Config, error) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.catchUp()
		if !c.runs(h) {
			return nil, errors.New("nothing runs here")
		}
		certificate, err := tls.LoadX509KeyPair(h.path(pki+pair+".crt"), h.path(pki+pair+".key"))
		config := &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.VerifyClientCertIfGiven}
		config.ClientCAs = x509.NewCertPool()
		config.ClientCAs.AppendCertsFromPEM([]byte(h.read(pki + ca)))
		return config, err
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	server.SetKeepAlivesEnabled(false)
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		status, answer := handle(h, r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(answer) // The client may have gone.
	})
	go func() { _ = server.Serve(tls.NewListener(listener, &tls.Config{GetConfigForClient: configure})) }() // It ends with the test.
	c.t.Cleanup(func() { _ = server.Close() })
}

func (c *cluster) changed() {
	if c.afterChange != nil {
		c.afterChange()
	}
}

func (c *cluster) handleEtcd(h *host, r *http.Request) (int, any) {
	var request etcd.Member
	_ = json.NewDecoder(r.Body).Decode(&request) // A health check has no body.
	i := slices.IndexFunc(c.members, func(m etcd.Member) bool { return m.ID == request.ID })
	own := c.members[c.memberOf(h)]
	switch action := path.Base(r.URL.Path); {
	case len(r.TLS.PeerCertificates) == 0 || own.IsLearner:
		return http.StatusBadRequest, nil
	case action == "health":
		return http.StatusOK, map[string]string{"health": "true"}
	case action == "txn" && c.encrypted:
		return http.StatusOK, json.RawMessage(`{"responses": [{"response_range": {"count": "1"}}]}`)
	case action == "txn":
		return http.StatusOK, json.RawMessage(`{"succeeded": true}`)
	case action == "add" && request.IsLearner && !slices.ContainsFunc(c.members, func(m etcd.Member) bool { return m.IsLearner }):
		c.addMember(request.PeerURLs[0], true)
		c.changed()
	case action == "promote" && i >= 0 && c.members[i].Name != "":
		c.members[i].IsLearner = false
	case action == "remove" && i >= 0:
		c.members = slices.Delete(c.members, i, i+1)
		c.changed()
	case action != "list":
		return http.StatusBadRequest, nil
	}
	return http.StatusOK, map[string]any{"header": map[string]string{"member_id": own.ID}, "members": c.members}
}

func (c *cluster) handleAPI(h *host, r *http.Request) (int, any) {
	name := r.URL.Path
	body, _ := io.ReadAll(r.Body) // A short body does not parse.
	switch {
	case !c.allows(r):
		return http.StatusUnauthorized, nil
	case name == "/readyz" && !c.members[c.memberOf(h)].IsLearner:
		return http.StatusOK, nil
	case name == nodesPath:
		return http.StatusOK, c.list(nodesPath+"/", "node-role.kubernetes.io/control-plane")
	case name == "/api/v1/pods":
		return http.StatusOK, c.list("/pods/", "")
	case r.Method == http.MethodPost:
		name += "/" + c.sign(h, name, body)
	case r.Method == http.MethodPatch:
		c.patch(name, body)
	case c.objects[name] == nil:
		return http.StatusNotFound, nil
	case r.Method == http.MethodDelete:
		c.deleteNode(name)
	}
	if r.Method != http.MethodGet {
		c.changed()
	}
	return http.StatusOK, json.RawMessage(c.objects[name])
}

// patch replaces an object's top-level fields, except that it merges its data.
func (c *cluster) patch(name string, body []byte) {
	object := map[string]any{}
	var merged struct{ Data map[string]string }
	for _, text := range [][]byte{c.objects[name], body} {
		_, _ = json.Unmarshal(text, &object), json.Unmarshal(text, &merged) // The object may be new.
	}
	object["data"] = merged.Data
	c.put(name, object)
}

// deleteNode also turns its host off, since a kubelet registers only when it starts.
func (c *cluster) deleteNode(name string) {
	delete(c.objects, name)
	for _, h := range c.hosts {
		h.down = h.down || h.name == path.Base(name)
	}
}

func (c *cluster) allows(r *http.Request) bool {
	id, secret, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), ".")
	var token corev1.Secret
	known := json.Unmarshal(c.objects["/api/v1/namespaces/kube-system/secrets/bootstrap-token-"+id], &token) == nil
	return len(r.TLS.PeerCertificates) > 0 || path.Base(r.URL.Path) == "cluster-info" ||
		(known && string(token.Data["token-secret"]) == secret)
}

func (c *cluster) list(pathPart, contentPart string) any {
	var items []json.RawMessage
	for _, name := range slices.Sorted(maps.Keys(c.objects)) {
		if strings.Contains(name, pathPart) && strings.Contains(string(c.objects[name]), contentPart) {
			items = append(items, c.objects[name])
		}
	}
	return map[string]any{"items": items}
}

// sign stores a request for a certificate with the certificate, and returns its name.
func (c *cluster) sign(h *host, collection string, body []byte) string {
	var object certificatesv1.CertificateSigningRequest
	ca, caErr := tls.LoadX509KeyPair(h.path(pki+"ca.crt"), h.path(pki+"ca.key"))
	check(c.t, errors.Join(caErr, json.Unmarshal(body, &object)))
	block, _ := pem.Decode(object.Spec.Request)
	request, err := x509.ParseCertificateRequest(block.Bytes)
	check(c.t, err)
	template := &x509.Certificate{Subject: request.Subject, NotBefore: ca.Leaf.NotBefore, NotAfter: ca.Leaf.NotAfter}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, request.PublicKey, ca.PrivateKey)
	check(c.t, err)
	object.Name, object.Status.Certificate = rand.Text(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	c.put(collection+"/"+object.Name, object)
	return object.Name
}

// voters returns the names of etcd's members, and fails the test if there is a learner.
func (c *cluster) voters() string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var names []string
	for _, m := range c.members {
		if m.IsLearner {
			c.t.Errorf("%s is a learner", m.PeerURLs)
		}
		names = append(names, m.Name)
	}
	return strings.Join(names, " ")
}

// edit lets a test change the cluster or a host between requests.
func (c *cluster) edit(change func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	change()
}

func (h *host) has(name string) bool {
	_, err := os.Stat(h.path(name))
	return err == nil
}
