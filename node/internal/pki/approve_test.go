package pki

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/waybill-dev/waybill/internal/kube"
)

const standInNodes = `{"items": [
	{"metadata": {"name": "api"}, "status": {"addresses": [{"address": "192.0.2.3"}]}},
	{"metadata": {"name": "cp"}, "status": {"addresses": [{"address": "192.0.2.1"}, {"address": "192.0.2.9"}]}},
	{"metadata": {"name": "w"}, "status": {"addresses": [{"address": "192.0.2.2"}, {"address": "192.0.2.9"}, {"address": "10.0.0.1"}]}}]}`

func TestOnlyRequestsThatThePolicyAllowsAreApproved(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	client := Policy{User: "proxy"}
	serving := Policy{Self: "cp", Reserved: &x509.Certificate{
		DNSNames: []string{"api.example.com"}, IPAddresses: []net.IP{net.ParseIP("10.0.0.1"), net.ParseIP("192.0.2.1")},
	}}
	for _, c := range []struct {
		policy                           Policy
		node, user, groups, hosts, usage string
		objection                        string
	}{
		{client, "w", "proxy", "", "", "client auth", ""},
		{client, "gone", "proxy", "", "", "client auth", "no such Node"},
		{client, "w", "admin", "", "", "client auth", "not for proxy alone"},
		{client, "w", "proxy", "system:masters", "", "client auth", "not for proxy alone"},
		{client, "w", "proxy", "", "", "server auth", "more than client auth"},
		{client, "w", "proxy", "", "w", "client auth", "alternative names"},
		{serving, "w", "system:node:w", nodesGroup, "w w.example.com 192.0.2.2", "server auth", ""},
		{serving, "cp", "system:node:cp", nodesGroup, "cp 192.0.2.1", "server auth", ""},
		{serving, "w", "system:node:cp", nodesGroup, "w", "server auth", "not for system:node:w alone"},
		{serving, "w", "system:node:w", nodesGroup, "w", "client auth", "more than server auth"},
		{serving, "w", "system:node:w", nodesGroup, "web", "server auth", "not the node's name"},
		{serving, "w", "system:node:w", nodesGroup, "192.0.2.7", "server auth", "not an address of this Node alone"},
		{serving, "w", "system:node:w", nodesGroup, "192.0.2.9", "server auth", "not an address of this Node alone"},
		{serving, "w", "system:node:w", nodesGroup, "10.0.0.1", "server auth", "reserved"},
		{serving, "api", "system:node:api", nodesGroup, "api.example.com", "server auth", "reserved"},
	} {
		template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: c.user, Organization: strings.Fields(c.groups)}}
		for host := range strings.FieldsSeq(c.hosts) {
			if ip := net.ParseIP(host); ip != nil {
				template.IPAddresses = append(template.IPAddresses, ip)
			} else {
				template.DNSNames = append(template.DNSNames, host)
			}
		}
		der, err := x509.CreateCertificateRequest(rand.Reader, template, key)
		if err != nil {
			t.Fatal(err)
		}
		var request kube.SigningRequest
		request.Name, request.Spec.Request = "r", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
		request.Spec.Username, request.Spec.Groups, request.Spec.Usages = nodeUserPrefix+c.node, []string{nodesGroup}, []string{c.usage}
		fromUser, decided := request, request
		fromUser.Spec.Groups, decided.Status.Conditions = nil, []kube.Verdict{{Type: "Denied"}}

		approvals := 0
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case kube.SigningRequests:
				_ = json.NewEncoder(w).Encode(struct{ Items []kube.SigningRequest }{[]kube.SigningRequest{fromUser, decided, request}})
			case kube.SigningRequests + "/r/approval":
				approvals++
				fmt.Fprint(w, "{}")
			default:
				fmt.Fprint(w, standInNodes)
			}
		}))
		api, err := kube.New(&rest.Config{Host: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		decisions, err := (&API{api}).Approve(t.Context(), c.policy)
		server.Close()
		if err != nil || len(decisions) != 1 || (approvals == 1) != (c.objection == "") ||
			!strings.Contains(fmt.Sprint(decisions[0].Objection), c.objection) {
			t.Errorf("%+v: %d approvals, %v, %v", c, approvals, decisions, err)
		}
	}
}
