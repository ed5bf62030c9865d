package pki

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"

	"github.com/waybill-dev/waybill/internal/kube"
)

// Request asks the cluster to renew a client certificate, and waits for the answer for up to patience. The request is named after the
// old certificate, so a later call finds it again.
func (a *API) Request(ctx context.Context, f *File, issuer *x509.Certificate, key crypto.Signer, patience time.Duration,
) (*x509.Certificate, error) {
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{RawSubject: f.X509.RawSubject}, key)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("waybill-%.12x", sha256.Sum256(f.X509.Raw))
	request := kube.SigningRequest{Meta: kube.Meta{Name: name}}
	request.Spec.Request = pem.EncodeToMemory(&pem.Block{Type: cert.CertificateRequestBlockType, Bytes: der})
	request.Spec.SignerName, request.Spec.Usages = f.Request.Signer, []string{"digital signature", "client auth"}
	if err := a.client.Create(ctx, kube.SigningRequests, request, nil); err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	var answer []byte
	err = wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(context.Context) (done bool, err error) {
		answer, err = a.client.IssuedCertificate(ctx, name)
		if errors.Is(err, kube.ErrPending) {
			return false, nil
		}
		return true, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return nil, fmt.Errorf("the CertificateSigningRequest %s has not been approved and signed within %s", name, patience)
	}
	if err != nil {
		return nil, err
	}
	issued, err := cert.ParseCertsPEM(answer)
	if err != nil || !sameIdentity(issued[0], f.X509) || issued[0].CheckSignatureFrom(issuer) != nil {
		return nil, fmt.Errorf("the CertificateSigningRequest %s holds no certificate of %s for this name and key", name, f.Issuer)
	}
	return issued[0], nil
}
