package desired

import (
	"net/netip"
	"testing"
	"testing/fstest"
)

func TestRouteAddress(t *testing.T) {
	const (
		header = "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\tMTU\tWindow\tIRTT\n"
		// The gateway, 10.1.1.10, reads the same in either byte order.
		wired  = "eth0\t00000000\t0A01010A\t0003\t0\t0\t100\t00000000\t0\t0\t0\n"
		backup = "eth1\t00000000\t00000000\t0001\t0\t0\t600\t00000000\t0\t0\t0\n"
		subnet = "eth1\t006433C6\t00000000\t0001\t0\t0\t0\t00FFFFFF\t0\t0\t0\n"
		any6   = "00000000000000000000000000000000 00 00000000000000000000000000000000 00 "
		reject = any6 + "00000000000000000000000000000000 ffffffff 00000001 00000000 00200200       lo\n"
		router = any6 + "fe800000000000000000000000000001 00000400 00000001 00000000 00000003     eth0\n"
	)
	addresses := func(device string) (prefixes []netip.Prefix, _ error) {
		for _, text := range map[string][]string{
			"eth0": {"192.0.2.9/32", "10.1.1.5/24", "fe80::5/64", "2001:db8::5/64"}, "eth1": {"169.254.0.1/16", "198.51.100.2/24"},
		}[device] {
			prefixes = append(prefixes, netip.MustParsePrefix(text))
		}
		return prefixes, nil
	}
	for name, test := range map[string]struct{ four, six, want string }{
		"the lowest metric, in the gateway's subnet": {subnet + backup + wired, router, "10.1.1.5"},
		"no gateway":       {backup, "", "198.51.100.2"},
		"only IPv6":        {subnet, reject + router, "2001:db8::5"},
		"no default route": {subnet, reject, ""},
	} {
		tables := fstest.MapFS{"route": {Data: []byte(header + test.four)}, "ipv6_route": {Data: []byte(test.six)}}
		if got, err := routeAddress(tables, addresses); got != test.want || (err != nil) != (test.want == "") {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, test.want)
		}
	}
}
