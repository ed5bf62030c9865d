package agent

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"path"

	"k8s.io/client-go/util/keyutil"

	"github.com/waybill-dev/waybill/problem"
)

// The API server's three encryption configurations. A cluster goes from one to the next, so that every server can read what another writes.
const (
	// encryptionOff belongs to the release, and has no key.
	encryptionOff = kubernetesFolder + "/apiserver/encryption-off.yaml"
	// encryptionPrepare reads encrypted Secrets, and writes them in clear.
	encryptionPrepare = kubernetesFolder + "/apiserver/encryption-prepare.yaml"
	// encryptionOn writes encrypted Secrets, and still reads those in clear.
	encryptionOn = kubernetesFolder + "/apiserver/encryption-on.yaml"
)

func (c controlPlane) encryptionFile() string {
	return c.apiServer.HostPath("encryption-provider-config")
}

// checkEncryption refuses a step after which one API server could not read the Secrets that another has written.
func (a *Agent) checkEncryption(ctx context.Context, installed, next controlPlane) problem.List {
	isOff := func(file string) bool { return file == "" || file == encryptionOff }
	from, to := installed.encryptionFile(), next.encryptionFile()
	var p problem.Problem
	switch {
	case !next.hasAPIServer:
		return nil
	case isOff(to) && (from == encryptionPrepare || (!installed.hasAPIServer && next.hasEtcd)):
		return a.checkSecretsAreClear(ctx, installed, next)
	case !installed.hasAPIServer:
		return nil
	case isOff(from) && to == encryptionOn:
		p = problem.Errorf(to, "this API server would encrypt Secrets before the others can read them").
			WithFix("first bring every control-plane node to a release that uses %s", path.Base(encryptionPrepare))
	case isOff(from) || from == encryptionPrepare:
		return nil
	case isOff(to):
		p = problem.Errorf(from, "the API server encrypts with this file, and in this release it could not read its Secrets").
			WithFix("keep encryption on, with the label or the fact that the host had before")
	case from != encryptionOn && (to == encryptionOn || to == encryptionPrepare):
		p = problem.Errorf(from, "the API server encrypts with this file, and %s has other keys", path.Base(to)).
			WithFix("keep the API server's flag for this file in the release")
	default:
		return nil
	}
	return problem.List{p.WithHint(problem.Hint{To: "go on regardless", Use: "Force"})}
}

// checkSecretsAreClear asks etcd whether an API server with no key can read every Secret. A stopped etcd must not keep a node from being
// repaired, so a lack of answers is no error.
func (a *Agent) checkSecretsAreClear(ctx context.Context, installed, next controlPlane) problem.List {
	if !installed.hasAPIServer && next.etcd.Flag("initial-cluster-state") != existingCluster {
		return nil
	}
	encrypted, err := a.hasEncryptedSecrets(ctx, next)
	switch {
	case err != nil && installed.hasAPIServer:
		return problem.List{problem.Warnf("", "etcd does not say whether any Secret is still encrypted: %v", err)}
	case !encrypted:
		return nil
	}
	p := problem.Errorf("", "etcd holds encrypted Secrets, and this API server would have no key to read them")
	if installed.hasAPIServer {
		p = p.WithFix("once no control-plane node uses %s, write every Secret again", path.Base(encryptionOn))
	} else {
		p = p.WithFix("set the fact %s to on, and copy %s from another control-plane node", encryptionFact, encryptionOn).
			WithHint(problem.Hint{To: "have that done", Use: "Agent.Join"})
	}
	return problem.List{p.WithHint(problem.Hint{To: "go on regardless", Use: "Force"})}
}

// hasEncryptedSecrets returns the answer of the first member of etcd that gives one.
func (a *Agent) hasEncryptedSecrets(ctx context.Context, c controlPlane) (bool, error) {
	// In clear, a Secret is protobuf that starts with "k8s\x00", and so sorts before this.
	const encrypted = "k8s:enc:"
	if c.apiServer.Flag("storage-media-type") == "application/json" {
		return false, errors.New("the API server stores JSON")
	}
	client, err := a.etcdClient(c)
	if err != nil {
		return false, err
	}
	defer client.Close()
	secrets := path.Join("/", cmp.Or(c.apiServer.Flag("etcd-prefix"), "/registry"), "secrets")
	failures := errors.New("no member answers")
	for _, m := range c.members() {
		found, err := client.At(c.clientURL(m.address)).HasValueFrom(ctx, secrets, encrypted)
		if err == nil {
			return found, nil
		}
		failures = errors.Join(failures, err)
	}
	return false, failures
}

// ensureEncryptionKey writes the two configurations that hold the key, if the API server uses one and they are missing.
//
// The key is derived from the one that signs the tokens of ServiceAccounts, which all API servers of a cluster share and no other node has.
// So they agree on it without copying anything. A file is never written twice, so replacing that signing key later changes nothing.
func (a *Agent) ensureEncryptionKey(next controlPlane) problem.List {
	inUse := next.encryptionFile()
	if (inUse != encryptionOn && inUse != encryptionPrepare) || a.hostFile(inUse).exists() {
		return nil
	}
	source := a.hostFile(next.apiServer.HostPath("service-account-signing-key-file"))
	if !source.exists() {
		return nil // The check of the requirements reports it.
	}
	provider, err := deriveProvider(source)
	if err != nil {
		return problem.List{problem.Errorf(source.path, "deriving the key that encrypts Secrets: %v", err)}
	}
	const (
		header = "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\n" +
			"resources:\n  - resources: [secrets]\n    providers:\n"
		identity = "      - identity: {}\n"
	)
	providers := map[string]string{encryptionOn: provider + identity, encryptionPrepare: identity + provider}
	// The file in use goes last, so that a run after a kill still writes the other.
	other := map[string]string{encryptionOn: encryptionPrepare, encryptionPrepare: encryptionOn}[inUse]
	for _, name := range []string{other, inUse} {
		if file := a.hostFile(name); !file.exists() {
			if err := file.write([]byte(header+providers[name]), 0o600); err != nil {
				return problem.List{problem.Errorf(name, "%v", err)}
			}
		}
	}
	return nil
}

func deriveProvider(source hostFile) (string, error) {
	text, err := source.read()
	if err != nil {
		return "", err
	}
	signingKey, err := keyutil.ParsePrivateKeyPEM(text)
	if err != nil {
		return "", err
	}
	material, err := x509.MarshalPKCS8PrivateKey(signingKey) // The same key may be stored in different forms.
	if err != nil {
		return "", err
	}
	key, err := hkdf.Key(sha256.New, material, nil, "waybill.dev/v1 encryption of Secrets", 32)
	// The name is stored with each Secret, and shows whether two servers have the same key.
	sum := sha256.Sum256(key)
	return fmt.Sprintf("      - secretbox:\n          keys:\n            - name: waybill-%x\n              secret: %s\n",
		sum[:4], base64.StdEncoding.EncodeToString(key)), err
}
