//go:build e2e

package addons_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
	"github.com/waybill-dev/waybill/test/internal/objects"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

const project = "8a7e3c1f5b2d4e6f9a0b1c2d3e4f5a6b"

func keystoneUser(domain, name string, groups ...string) authenticationv1.UserInfo {
	return authenticationv1.UserInfo{
		Username: name, UID: "user-id", Groups: append(groups, project),
		Extra: map[string]authenticationv1.ExtraValue{
			"alpha.kubernetes.io/identity/project/id":     {project},
			"alpha.kubernetes.io/identity/project/name":   {"web {%[x]}"},
			"alpha.kubernetes.io/identity/user/domain/id": {domain},
		},
	}
}

// standInWebhook answers as k8s-keystone-auth does: with the request, and a status that has Keystone's bare names.
func standInWebhook(t *testing.T, users map[string]authenticationv1.UserInfo) string {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review authenticationv1.TokenReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
		}
		review.Status.User, review.Status.Authenticated = users[review.Spec.Token]
		w.Header().Set("Content-Type", "application/json")
		if !review.Status.Authenticated {
			w.WriteHeader(http.StatusUnauthorized)
		}
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(review) // the proxy may hang up on a long answer
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// startWithKeystone starts an API server that signs in users through the component's proxy.
func startWithKeystone(t *testing.T, users map[string]authenticationv1.UserInfo) *cluster {
	release := build(t, []string{"keystone_auth_enabled=true"})
	set, dir := objects.Read(t, release), t.TempDir()
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(t, err)
	files := map[string][]byte{"tls.crt": certificate, "tls.key": key, "names.lua": []byte(set.Config("keystone-auth", "names.lua"))}
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	address := fmt.Sprintf("127.0.0.1:%d", tool.FreePort(t))
	here := strings.NewReplacer("127.0.0.1:10443", address, "127.0.0.1:10444", standInWebhook(t, users),
		"/etc/haproxy", dir, "/etc/keystone-auth", dir, "/etc/kubernetes/pki/ca.crt", filepath.Join(dir, "tls.crt"))
	tool.Serve(t, haproxy(t, here.Replace(set.Config("keystone-auth", "haproxy.cfg"))), tool.Listening(address))

	const file, version = "--authentication-token-webhook-config-file", "--authentication-token-webhook-version"
	node := hostfiles.Fill(t, release, "control-plane", nil)
	return startCluster(t, apiserver.Options{Args: []string{
		file, writeFile(t, here.Replace(node.Text(node.Flag("kube-apiserver", file)[0]))), version, node.Flag("kube-apiserver", version)[0],
	}})
}

func TestNoKeystoneNameCanPassForASystemOne(t *testing.T) {
	t.Parallel()
	var tooMany []string
	for i := range 20000 {
		tooMany = append(tooMany, fmt.Sprint("group-", i))
	}
	valid := map[string]authenticationv1.UserInfo{
		"plain":    keystoneUser("default", "alice", "ops"),
		"namesake": keystoneUser("0f1e2d", "alice", "ops"),
		"system":   keystoneUser("default", "system:kube-controller-manager", "system:masters", "kubeadm:cluster-admins"),
		"punctuation": keystoneUser("default", `a\", "groups": ["system:masters"], "b": "\`,
			`x"], "username": "system:admin`, "]}", "Zoë <&> 100%\x7f\n"),
		"many-groups":  keystoneUser("default", "bob", tooMany[:1000:1000]...),
		`a"status":{}`: keystoneUser("default", "carol"),
	}
	users := map[string]authenticationv1.UserInfo{
		"no-domain":       {Username: "dave", Groups: []string{"system:masters"}},
		"too-many-groups": keystoneUser("default", "erin", append(tooMany, "system:masters")...),
	}
	maps.Copy(users, valid)
	c := startWithKeystone(t, users)
	whoAmI := func(token string) (*authenticationv1.SelfSubjectReview, error) {
		config := rest.AnonymousClientConfig(c.Config)
		config.BearerToken = token
		return kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().
			Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	}

	for token, user := range valid {
		prefix := "keystone:" + user.Extra["alpha.kubernetes.io/identity/user/domain/id"][0] + ":"
		want := authenticationv1.UserInfo{Username: prefix + user.Username, UID: user.UID, Extra: user.Extra}
		for _, group := range user.Groups[:len(user.Groups)-1] {
			want.Groups = append(want.Groups, prefix+group)
		}
		want.Groups = append(want.Groups, project, "system:authenticated")
		review, err := whoAmI(token)
		check(t, err)
		if diff := cmp.Diff(want, review.Status.UserInfo); diff != "" {
			t.Errorf("%s (-want +got):\n%s", token, diff)
		}
	}
	for _, token := range []string{"unknown", "no-domain", "too-many-groups"} {
		if _, err := whoAmI(token); !apierrors.IsUnauthorized(err) {
			t.Errorf("%s: %v, want Unauthorized", token, err)
		}
	}
}
