package invitation

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/waybill-dev/waybill/internal/kube"
)

const (
	// joiners is the group of everyone who signs in with a Token.
	joiners = "system:bootstrappers:waybill"
	// secretKey and clusterInfoKey are the keys of the data in an invitation's Secret and in the ConfigMap cluster-info.
	secretKey, clusterInfoKey = "invitation", "kubeconfig"
)

// Publish stores an invitation in the cluster, and returns its token. The cluster deletes what belongs to the token when it expires.
// The server is the HOST:PORT at which nodes reach the cluster, and ca holds the cluster's CA certificates.
func Publish(ctx context.Context, admin *kube.Client, i Invitation, server string, ca []byte, expires time.Time) (Token, error) {
	authorities, err := cert.ParseCertsPEM(ca)
	if err != nil {
		return Token{}, fmt.Errorf("reading the cluster's CA: %w", err)
	}
	t := newToken(server, authorities[0], i.ControlPlane)
	sealed, err := i.seal(t)
	if err != nil {
		return Token{}, err
	}
	common, err := commonObjects(server, ca)
	if err != nil {
		return Token{}, err
	}
	var owner kube.Object
	if err := admin.ApplyObject(ctx, t.bootstrapObject(expires), &owner); err != nil {
		return Token{}, fmt.Errorf("creating a bootstrap token: %w", err)
	}
	secret := t.invitationObject()
	secret.Data = encode(map[string]string{secretKey: string(sealed)})
	secret.Metadata.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Metadata.Name, UID: owner.Metadata.UID},
	}
	for _, object := range slices.Concat(common, readableBy(secret, kube.Refer("User", "system:bootstrap:"+t.id))) {
		if err := admin.ApplyObject(ctx, object, nil); err != nil {
			return Token{}, fmt.Errorf("writing the %s %s: %w", object.Kind, object.Metadata.Name, err)
		}
	}
	return t, nil
}

func (t Token) bootstrapObject(expires time.Time) kube.Object {
	return kube.Object{
		APIVersion: "v1", Kind: "Secret", Metadata: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "bootstrap-token-" + t.id},
		Type: "bootstrap.kubernetes.io/token",
		Data: encode(map[string]string{
			"token-id": t.id, "token-secret": t.bootstrapSecret(), "expiration": expires.UTC().Format(time.RFC3339),
			"usage-bootstrap-authentication": "true", "auth-extra-groups": joiners, "description": "Lets a node join through Waybill.",
		}),
	}
}

func (t Token) invitationObject() kube.Object {
	return kube.Object{
		APIVersion: "v1", Kind: "Secret", Metadata: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "waybill-join-" + t.id},
	}
}

// clusterInfo is where kubeadm too publishes a cluster's CA.
func clusterInfo() kube.Object {
	return kube.Object{
		APIVersion: "v1", Kind: "ConfigMap", Metadata: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: "cluster-info"},
	}
}

// commonObjects returns what all tokens share: the CA for anyone to read, and the rights to see Nodes and to get a kubelet's certificate.
func commonObjects(server string, ca []byte) ([]kube.Object, error) {
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"": {Server: "https://" + server, CertificateAuthorityData: ca}},
	})
	info := clusterInfo()
	info.Data = map[string]string{clusterInfoKey: string(kubeconfig)}
	const readNodes = "waybill:join:read-nodes"
	return append(readableBy(info, kube.Refer("User", "system:anonymous")),
		kube.Object{
			APIVersion: kube.RBAC, Kind: "ClusterRole", Metadata: metav1.ObjectMeta{Name: readNodes},
			Rules: []kube.Rule{{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get", "list"}}},
		},
		kube.ClusterRoleBinding(readNodes, readNodes, joiners),
		kube.ClusterRoleBinding("waybill:join:request-certificate", "system:node-bootstrapper", joiners),
		kube.ClusterRoleBinding("waybill:join:approve-certificate",
			"system:certificates.k8s.io:certificatesigningrequests:nodeclient", joiners),
	), err
}

func readableBy(object kube.Object, reader kube.Reference) []kube.Object {
	return kube.ReadableBy(object, "waybill:join:read-"+object.Metadata.Name, reader)
}

func encode(data map[string]string) map[string]string {
	for key, value := range data {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return data
}
