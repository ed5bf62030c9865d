//go:build e2e

package signing_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/test/internal/desk"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

func TestCosignVerifiesOurs(t *testing.T) {
	eachWay(t, func(d *desk.Desk, f format) {
		// One pair is cosign's, and the other Waybill's.
		d.OK("$COSIGN generate-key-pair")
		d.Build("--key cosign.key --source-revision v1-signed" + f.waybill)
		d.OK("waybill sign $BUILT --key a.key --source-revision v1-signed" + f.waybill)
		cross(d, "$BUILT")
		for _, subject := range []string{"$BUNDLE", "$CHART"} {
			d.OK("$COSIGN verify --key cosign.pub " + subject + cosignChecks(f))
			d.OK("$COSIGN verify --key a.pub " + subject + cosignChecks(f))
			var envelope struct{ Payload []byte }
			d.Must(json.Unmarshal([]byte(d.OK("$COSIGN verify-attestation --type slsaprovenance1 --key a.pub "+subject+cosignChecks(f))),
				&envelope))
			if !strings.Contains(string(envelope.Payload), `"revision":"v1-signed"`) {
				d.Errorf("the provenance is %s", envelope.Payload)
			}
		}
		refuses(d, "$COSIGN verify --key b.pub $BUNDLE"+cosignChecks(f), "no matching")
	})
}

func TestWeVerifyCosigns(t *testing.T) {
	eachWay(t, func(d *desk.Desk, f format) {
		d.Build("")
		d.Env["HOME_SITE"] = d.Serve(desk.Registry(registry.WithReferrersSupport(true)))
		d.Env["FIRST"] = d.Expand("$HOME_SITE/k8s/platform-bundle@$DIGEST")
		d.OK("waybill mirror $BUILT --to oci://$HOME_SITE/k8s --images-from oci://$UPSTREAM")
		d.OK(cosignSign(f) + " --key a.key $FIRST")
		d.OK("waybill verify oci://$FIRST --key a.pub", "in the "+f.name+" format", "the chart has no signature of its own")
		cross(d, "oci://$FIRST")
		for _, location := range []string{"carried.tar", "oci://$BUNDLE"} {
			d.Exits(3, "waybill verify --key b.pub "+location, "another key")
			d.OK("waybill verify --key a.pub --deep " + location)
		}
		d.OK("waybill-node apply oci://$BUNDLE --key a.pub --root host", "is signed by a.pub")

		d.OK("waybill sign oci://$BUNDLE --key b.key")
		d.OK("$COSIGN verify --key a.pub $BUNDLE" + cosignChecks(f))
		d.OK("$COSIGN verify --key b.pub $BUNDLE" + cosignChecks(f))
	})
}

func TestUpstreamSignatures(t *testing.T) {
	eachWay(t, func(d *desk.Desk, f format) {
		d.Write("platform.yaml", d.Read("platform.yaml")+"signedImages: [{image: upstream.example/*, key: b.pub}]\n")
		d.Exits(3, "waybill lock platform.yaml --images-from oci://$UPSTREAM", "has no signature")
		repository, index, _ := strings.Cut(d.Env["IMAGE"], "@")
		raw, err := crane.Manifest(d.Env["IMAGE"])
		d.Must(err)
		var image v1.IndexManifest
		d.Must(json.Unmarshal(raw, &image))
		digests := []string{index, image.Manifests[0].Digest.String(), image.Manifests[1].Digest.String()}
		for _, digest := range digests {
			d.OK(cosignSign(f) + " --key b.key " + repository + "@" + digest)
		}
		d.Build("")
		cross(d, "$BUILT")
		for _, digest := range digests {
			d.OK("$COSIGN verify --key b.pub $SITE/far/away/upstream.example/team/app@" + digest + cosignChecks(f))
		}
	})
}

func TestOtherKindsOfKey(t *testing.T) {
	p384, errP384 := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	rsa3072, errRSA := rsa.GenerateKey(rand.Reader, 3072)
	_, edwards, errEdwards := ed25519.GenerateKey(rand.Reader)
	if err := errors.Join(errP384, errRSA, errEdwards); err != nil {
		t.Fatal(err)
	}
	for name, key := range map[string]any{"P-384": p384, "RSA": rsa3072, "Ed25519": edwards} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, "3.0")
			der, err := x509.MarshalPKCS8PrivateKey(key)
			d.Must(err)
			d.Write("plain.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
			d.Exits(2, "waybill build platform.yaml --key plain.pem", "cosign import-key-pair")
			d.OK("$COSIGN import-key-pair --key plain.pem --output-key-prefix imported")
			d.Build("--key imported.key")
			cross(d, "$BUILT")
			d.OK("$COSIGN verify --key imported.pub $BUNDLE" + cosignChecks(legacy))
			d.OK("$COSIGN verify-attestation --type slsaprovenance1 --key imported.pub $BUNDLE" + cosignChecks(legacy))

			// A rebuild in location would keep our own signature.
			d.Must(os.RemoveAll(d.Path(d.Env["BUILT"])))
			d.Build("")
			for _, f := range []format{legacy, bundled} {
				d.OK("waybill mirror $BUILT --no-images --to oci://$SITE/" + f.name)
				d.Env["THEIRS"] = d.Expand("$SITE/" + f.name + "/platform-bundle@$DIGEST")
				d.OK(cosignSign(f) + " --key imported.key $THEIRS")
				d.OK("waybill verify oci://$THEIRS --key imported.pub", f.name)
			}
		})
	}
}

func TestSourceFromGit(t *testing.T) {
	d := newDesk(t, "3.0")
	d.Env["GIT"] = tool.Path(t, tool.System, "git")
	d.OK("$GIT init")
	d.OK("$GIT remote add origin https://ci:hunter2@git.example.com/team/platform.git")
	d.OK("$GIT add platform.yaml app")
	d.OK("$GIT -c user.name=test -c user.email=test@example.com commit --message=first")
	source := "from revision " + strings.TrimSpace(d.OK("$GIT rev-parse HEAD")) + " of https://git.example.com/team/platform.git"
	d.Build("--key a.key")
	d.OK("waybill verify $BUILT --key a.pub", source+"\n")
	d.Write("app/host/app.conf", "setting = 2\n")
	d.Build("--key a.key")
	d.OK("waybill verify $BUILT --key a.pub", source+", with local changes")
}
