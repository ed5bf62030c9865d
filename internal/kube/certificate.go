package kube

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// SigningRequests is the path of the CertificateSigningRequests.
const SigningRequests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"

var (
	// ErrDenied means that the cluster will not issue a certificate.
	ErrDenied = errors.New("the cluster has denied the CertificateSigningRequest")
	// ErrPending means that the cluster has not issued a certificate yet.
	ErrPending = errors.New("the controller manager has not signed the CertificateSigningRequest")
)

// A SigningRequest holds the fields of a CertificateSigningRequest that Waybill uses.
type SigningRequest struct {
	Meta `json:"metadata"`
	Spec struct {
		Request    []byte   `json:"request"`
		SignerName string   `json:"signerName"`
		Usages     []string `json:"usages"`
		// The API server sets Username and Groups to those of the requester.
		Username string   `json:"username,omitempty"`
		Groups   []string `json:"groups,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions  []Verdict `json:"conditions,omitempty"`
		Certificate []byte    `json:"certificate,omitempty"`
	} `json:"status,omitzero"`
}

// A Verdict is a condition of a SigningRequest, such as Approved.
type Verdict struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// RequestKubeletCertificate makes a key, and asks for a certificate of a node's kubelet. It returns the request's name, and the key in PEM.
func (c *Client) RequestKubeletCertificate(ctx context.Context, node string) (name string, key []byte, err error) {
	key, err = keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return "", nil, err
	}
	private, err := keyutil.ParsePrivateKeyPEM(key)
	if err != nil {
		return "", nil, err
	}
	request := SigningRequest{Meta: Meta{GenerateName: "waybill-join-"}}
	request.Spec.SignerName = "kubernetes.io/kube-apiserver-client-kubelet"
	request.Spec.Usages = []string{"digital signature", "client auth"}
	subject := &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}
	request.Spec.Request, err = cert.MakeCSR(private, subject, nil, nil)
	if err != nil {
		return "", nil, err
	}
	err = c.Create(ctx, SigningRequests, request, &request)
	return request.Name, key, err
}

// IssuedCertificate returns the certificate of a request in PEM. If there is none, the error is ErrPending or ErrDenied.
func (c *Client) IssuedCertificate(ctx context.Context, name string) ([]byte, error) {
	var request SigningRequest
	if err := c.Get(ctx, SigningRequests+"/"+name, &request); err != nil {
		return nil, err
	}
	for _, condition := range request.Status.Conditions {
		if condition.Type == "Denied" || condition.Type == "Failed" {
			return nil, fmt.Errorf("%w %s: %s", ErrDenied, name, condition.Message)
		}
	}
	if len(request.Status.Certificate) == 0 {
		return nil, fmt.Errorf("%w %s", ErrPending, name)
	}
	return request.Status.Certificate, nil
}
