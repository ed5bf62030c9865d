package invitation

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/problem"
)

// ErrExpired means that the cluster does not know the token.
var ErrExpired = errors.New("the cluster does not accept the token; it has expired, or was deleted")

// Fetch returns the token's invitation, and a client that signs in with the token.
// It sends no secret until the server has proved that the pinned CA vouches for it.
func Fetch(ctx context.Context, t Token) (Invitation, *kube.Client, error) {
	ca, err := discoverCA(ctx, t)
	if err != nil {
		return Invitation{}, nil, err
	}
	client, err := kube.NewDirect(&rest.Config{
		Host: "https://" + t.Server, BearerToken: t.Bootstrap(), TLSClientConfig: rest.TLSClientConfig{CAData: ca},
	})
	if err != nil {
		return Invitation{}, nil, err
	}
	var secret kube.Object
	err = client.Get(ctx, t.invitationObject().Path(), &secret)
	if apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) {
		return Invitation{}, nil, ErrExpired
	} else if err != nil {
		return Invitation{}, nil, fmt.Errorf("reading the token's invitation: %w", err)
	}
	sealed, _ := base64.StdEncoding.DecodeString(secret.Data[secretKey]) // What does not decode does not open.
	i, err := open(t, sealed)
	if err != nil {
		return Invitation{}, nil, problem.Refusedf("%w", err)
	}
	return i, client, nil
}

// discoverCA asks a server that is not yet trusted for the cluster's CAs, and returns only the one that the token pins.
func discoverCA(ctx context.Context, t Token) ([]byte, error) {
	client, err := kube.NewDirect(&rest.Config{Host: "https://" + t.Server, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil {
		return nil, err
	}
	var info kube.Object
	if err := client.Get(ctx, clusterInfo().Path(), &info); err != nil {
		return nil, fmt.Errorf("asking %s for the cluster's CA: %w", t.Server, err)
	}
	kubeconfig, err := clientcmd.Load([]byte(info.Data[clusterInfoKey]))
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's CA from %s: %w", t.Server, err)
	}
	for _, cluster := range kubeconfig.Clusters {
		if ca := t.Pinned(cluster.CertificateAuthorityData); ca != nil {
			return cert.EncodeCertificates(ca)
		}
	}
	return nil, problem.Refusedf("the CA of the cluster at %s does not have the hash in the token; it is another cluster", t.Server)
}

// Pinned returns the certificate in PEM text that has the token's hash, or nil.
func (t Token) Pinned(text []byte) *x509.Certificate {
	certificates, _ := cert.ParseCertsPEM(text) // Text that does not parse holds none.
	if i := slices.IndexFunc(certificates, func(c *x509.Certificate) bool { return hashOf(c) == t.caHash }); i >= 0 {
		return certificates[i]
	}
	return nil
}
