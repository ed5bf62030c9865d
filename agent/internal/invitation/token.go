package invitation

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// A Token lets a host join a cluster. Its text is ID.SECRET.HASH@HOST:PORT.
//
// The bootstrap token and the invitation's key are both derived from the secret. The cluster stores only the former, so neither etcd's
// files nor the right to read Secrets opens an invitation.
type Token struct {
	id, secret string
	// caHash pins the cluster's CA as kubeadm does, by the SHA-256 digest of its public key.
	caHash string
	// Server is the HOST:PORT of the API server.
	Server string
}

var tokenPattern = regexp.MustCompile(`^([a-z0-9]{6})\.([a-z2-7]{26,})\.([0-9a-f]{64})@([^\s/@?#]+)$`)

// A secret starts with one of these, so that a token can be told for what it is without asking the cluster.
const workerMark, controlPlaneMark = "w", "c"

func newToken(server string, ca *x509.Certificate, controlPlane bool) Token {
	mark := workerMark
	if controlPlane {
		mark = controlPlaneMark
	}
	return Token{id: strings.ToLower(rand.Text()[:6]), secret: mark + strings.ToLower(rand.Text()), caHash: hashOf(ca), Server: server}
}

// IsForControlPlane reports whether the token unlocks the cluster's private keys.
func (t Token) IsForControlPlane() bool { return strings.HasPrefix(t.secret, controlPlaneMark) }

// ParseToken reads the text of a token. An error does not quote it.
func ParseToken(text string) (Token, error) {
	parts := tokenPattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts != nil {
		server, err := url.Parse("https://" + parts[4])
		if err == nil && server.Hostname() != "" && server.Port() != "" {
			return Token{id: parts[1], secret: parts[2], caHash: parts[3], Server: parts[4]}, nil
		}
	}
	return Token{}, errors.New("the token does not have the form ID.SECRET.HASH@HOST:PORT; check that it was copied whole")
}

// Text returns the token with its secret.
func (t Token) Text() string { return t.id + "." + t.secret + "." + t.caHash + "@" + t.Server }

// Bootstrap returns the bootstrap token with which a host signs in to the API server.
func (t Token) Bootstrap() string { return t.id + "." + t.bootstrapSecret() }

func (t Token) bootstrapSecret() string {
	// Kubernetes takes 16 lower-case letters and digits.
	const alphabet = "abcdefghijklmnopqrstuvwxyz234567"
	secret := t.derive("bootstrap token")[:16]
	for i, b := range secret {
		secret[i] = alphabet[int(b)%len(alphabet)]
	}
	return string(secret)
}

func (t Token) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(t.secret))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

func (t Token) cipher() (cipher.AEAD, error) {
	block, err := aes.NewCipher(t.derive("invitation key"))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func hashOf(ca *x509.Certificate) string {
	sum := sha256.Sum256(ca.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:])
}
