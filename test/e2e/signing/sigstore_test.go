//go:build e2e

package signing_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/digitorus/timestamp"
	"github.com/go-openapi/runtime"
	"github.com/sigstore/rekor/pkg/generated/models"
	"github.com/sigstore/rekor/pkg/types"
	_ "github.com/sigstore/rekor/pkg/types/dsse/v0.0.1"
	_ "github.com/sigstore/rekor/pkg/types/hashedrekord/v0.0.1"
	"github.com/sigstore/rekor/pkg/util"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/waybill-dev/waybill/test/internal/desk"
)

const identity, issuer = "release@example.com", "https://login.example.com"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A sigstore stands in for Fulcio, its certificate log, Rekor and a timestamp authority.
// It certifies any key as identity's, and each entry is alone in its log.
type sigstore struct {
	caKey, ctKey, logKey *ecdsa.PrivateKey
	ca                   *x509.Certificate
	// clock is the timestamp authority's certificate, for clockKey.
	clock    *x509.Certificate
	clockKey *ecdsa.PrivateKey
}

func newSigstore() *sigstore {
	newKey := func() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }
	s := &sigstore{caKey: newKey(), ctKey: newKey(), logKey: newKey(), clockKey: newKey()}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "stand-in authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	s.ca = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, s.caKey.Public(), s.caKey))))
	onlyTimestamping := must(asn1.Marshal([]asn1.ObjectIdentifier{{1, 3, 6, 1, 5, 5, 7, 3, 8}}))
	s.clock = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, &x509.Certificate{
		NotBefore: template.NotBefore, NotAfter: template.NotAfter, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 37}, Critical: true, Value: onlyTimestamping}},
	}, s.ca, s.clockKey.Public(), s.caKey))))
	return s
}

func keyID(key *ecdsa.PrivateKey) []byte {
	sum := sha256.Sum256(must(x509.MarshalPKIXPublicKey(key.Public())))
	return sum[:]
}

func signWith(key *ecdsa.PrivateKey, message []byte) []byte {
	sum := sha256.Sum256(message)
	return must(ecdsa.SignASN1(rand.Reader, key, sum[:]))
}

// trustedRoot returns the text of its trusted_root.json, which leaves out a log that has no key.
func (s *sigstore) trustedRoot() string {
	log := func(key *ecdsa.PrivateKey) map[string]*root.TransparencyLog {
		if key == nil {
			return nil
		}
		return map[string]*root.TransparencyLog{hex.EncodeToString(keyID(key)): {
			BaseURL: "https://log.example.com", ID: keyID(key), PublicKey: key.Public(),
			HashFunc: crypto.SHA256, SignatureHashFunc: crypto.SHA256, ValidityPeriodStart: s.ca.NotBefore,
		}}
	}
	authorities := []root.CertificateAuthority{&root.FulcioCertificateAuthority{Root: s.ca, ValidityPeriodStart: s.ca.NotBefore}}
	clocks := []root.TimestampingAuthority{
		&root.SigstoreTimestampingAuthority{Root: s.ca, Leaf: s.clock, ValidityPeriodStart: s.ca.NotBefore},
	}
	return string(must(must(root.NewTrustedRoot(root.TrustedRootMediaType01, authorities, log(s.ctKey), clocks,
		log(s.logKey))).MarshalJSON()))
}

// serve starts it, and returns the flags that point cosign at it. It sets $CLOCK to the timestamp authority.
func (s *sigstore) serve(d *desk.Desk) string {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/v1/signingCert", s.certify)
	mux.HandleFunc("POST /api/v1/log/entries", s.record)
	mux.HandleFunc("POST /timestamp", s.stamp)
	url := "http://" + d.Serve(mux)
	d.Env["CLOCK"] = url + "/timestamp"
	d.Write("ct.pub", string(must(cryptoutils.MarshalPublicKeyToPEM(s.ctKey.Public()))))
	d.Env["SIGSTORE_CT_LOG_PUBLIC_KEY_FILE"] = "ct.pub"
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"iss":%q,"sub":%q,"email":%[2]q,"email_verified":true}`, issuer, identity)
	d.Write("token", encode([]byte(`{"alg":"ES256"}`))+"."+encode(claims)+"."+encode(make([]byte, 64)))
	return " --fulcio-url " + url + " --rekor-url " + url + " --identity-token token"
}

func (s *sigstore) certify(w http.ResponseWriter, r *http.Request) {
	var request struct{ PublicKey struct{ Content []byte } }
	must(0, json.NewDecoder(r.Body).Decode(&request))
	public, err := cryptoutils.UnmarshalPEMToPublicKey(request.PublicKey.Content)
	if err != nil {
		public = must(x509.ParsePKIXPublicKey(request.PublicKey.Content))
	}
	template := &x509.Certificate{
		SerialNumber: must(cryptoutils.GenerateSerialNumber()), EmailAddresses: []string{identity},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
		NotBefore: time.Now().Add(-time.Minute), NotAfter: time.Now().Add(10 * time.Minute),
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, 1}, Value: []byte(issuer)}},
	}
	issue := func() *x509.Certificate {
		return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, s.ca, public, s.caKey))))
	}
	template.ExtraExtensions = append(template.ExtraExtensions, s.logCertificate(issue()))
	w.WriteHeader(http.StatusCreated)
	must(w.Write(must(cryptoutils.MarshalCertificatesToPEM([]*x509.Certificate{issue(), s.ca}))))
}

// logCertificate returns the extension that holds a certificate's signed timestamp, as in RFC 6962, 3.2 and 3.3.
func (s *sigstore) logCertificate(c *x509.Certificate) pkix.Extension {
	sized := func(b []byte) []byte { return append(binary.BigEndian.AppendUint16(nil, uint16(len(b))), b...) }
	now := binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixMilli()))
	signed := slices.Concat([]byte{0, 0}, now, []byte{0, 1}, keyID(s.caKey), []byte{0}, sized(c.RawTBSCertificate), sized(nil))
	const withSHA256, withECDSA = 4, 3
	timestamp := slices.Concat([]byte{0}, keyID(s.ctKey), now, sized(nil), []byte{withSHA256, withECDSA}, sized(signWith(s.ctKey, signed)))
	return pkix.Extension{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11129, 2, 4, 2}, Value: must(asn1.Marshal(sized(sized(timestamp))))}
}

func (s *sigstore) stamp(w http.ResponseWriter, r *http.Request) {
	request := must(timestamp.ParseRequest(must(io.ReadAll(r.Body))))
	stamp := timestamp.Timestamp{
		HashAlgorithm: request.HashAlgorithm, HashedMessage: request.HashedMessage, Nonce: request.Nonce,
		Time: time.Now(), Policy: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 2}, AddTSACertificate: request.Certificates,
	}
	must(w.Write(must(stamp.CreateResponseWithOpts(s.clock, s.clockKey, crypto.SHA256))))
}

func (s *sigstore) record(w http.ResponseWriter, r *http.Request) {
	proposed := must(models.UnmarshalProposedEntry(r.Body, runtime.JSONConsumer()))
	body := must(types.CanonicalizeEntry(r.Context(), must(types.CreateVersionedEntry(proposed))))
	leaf := sha256.Sum256(append([]byte{0}, body...))
	signer := must(signature.LoadECDSASigner(s.logKey, crypto.SHA256))
	// A map's keys are sorted, as in the canonical form that is signed.
	entry := map[string]any{"body": body, "integratedTime": time.Now().Unix(), "logID": hex.EncodeToString(keyID(s.logKey)), "logIndex": 0}
	entry["verification"] = map[string]any{
		"signedEntryTimestamp": signWith(s.logKey, must(json.Marshal(entry))),
		"inclusionProof": map[string]any{
			"logIndex": 0, "treeSize": 1, "hashes": []string{}, "rootHash": hex.EncodeToString(leaf[:]),
			"checkpoint": string(must(util.CreateAndSignCheckpoint(r.Context(), "log.example.com", 1, 1, leaf[:], signer))),
		},
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	must(0, json.NewEncoder(w).Encode(map[string]any{hex.EncodeToString(leaf[:]): entry}))
}
