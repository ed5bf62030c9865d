package signing_test

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/waybill-dev/waybill/test/internal/desk"
)

func TestNodeChecksByDefault(t *testing.T) {
	d := newDesk(t)
	d.Build("--key a.key")
	const apply = "waybill-node apply $BUILT --root host "
	unchanged(d, "host", func() {
		d.Exits(2, apply, "--key", "--no-verify")
		d.Exits(2, apply+"--key a.pub --no-verify", "a key is given and verification is turned off")
	})
	d.Write("host/etc/waybill/keys/a.pub.old", d.Read("a.pub"))
	d.Exits(2, apply, "ends in .pub")
	d.Write("host/etc/waybill/keys/b.pub", d.Read("b.pub"))
	d.Exits(3, apply, "keys/b.pub")

	d.Write("host/etc/waybill/node.yaml", "apiVersion: waybill.dev/v1\nkind: Node\nnoVerify: true\n")
	d.Exits(3, apply+"--key b.pub")
	d.OK(apply, "is not checked")
	d.OK("waybill-node status --root host -o json", `"verified": false`)
	d.OK(apply+"--key a.pub", "is signed by a.pub")
	d.OK("waybill-node status --root host -o json", `"verified": true`)
}

func TestNodeThroughARotation(t *testing.T) {
	for format, flag := range formats {
		t.Run(format, func(t *testing.T) {
			d := newDesk(t)
			var requests atomic.Int64
			inner := desk.Registry()
			d.Env["SITE"] = d.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				inner.ServeHTTP(w, r)
			}))
			d.Build("--key a.key " + flag)
			d.Env["RELEASE"] = strings.TrimSpace(d.OK("waybill mirror $BUILT --to oci://$SITE/k8s --no-images"))
			const apply = "waybill-node apply $RELEASE --root host"
			applyOffline := func() {
				t.Helper()
				requests.Store(0)
				unchanged(d, "host", func() { d.OK(apply) })
				if n := requests.Load(); n != 0 {
					t.Errorf("applying again made %d requests", n)
				}
			}
			d.Write("host/etc/waybill/keys/a.pub", d.Read("a.pub"))
			d.OK(apply, "is signed by")
			applyOffline()

			// What the host kept does not outlive the trust in its key.
			d.Write("host/etc/waybill/keys/b.pub", d.Read("b.pub"))
			d.Must(os.Remove(d.Path("host/etc/waybill/keys/a.pub")))
			unchanged(d, "host", func() { d.Exits(3, apply, "made with another key") })
			d.OK("waybill sign $RELEASE --key b.key " + flag)
			d.OK(apply, "keys/b.pub")
			applyOffline()
		})
	}
}
