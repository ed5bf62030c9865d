package desired

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// RouteAddress returns the host's address on the interface of its default
// route, IPv4 first. It reads the kernel's tables, and sends no packet.
func RouteAddress() (string, error) {
	return routeAddress(os.DirFS("/proc/net"), interfaceAddresses)
}

type route struct {
	device  string
	gateway netip.Addr
	metric  uint64
}

func routeAddress(tables fs.FS, addresses func(device string) ([]netip.Prefix, error)) (string, error) {
	best, ok := defaultRoute(tables, "route", parseRoute4)
	if !ok {
		best, ok = defaultRoute(tables, "ipv6_route", parseRoute6)
	}
	if !ok {
		return "", errors.New("the host has no default route")
	}
	prefixes, err := addresses(best.device)
	if err != nil {
		return "", err
	}
	var first netip.Addr
	for _, prefix := range prefixes {
		address := prefix.Addr()
		if !address.IsGlobalUnicast() || address.Is4() != best.gateway.Is4() {
			continue
		}
		if prefix.Contains(best.gateway) {
			return address.String(), nil
		}
		if !first.IsValid() {
			first = address
		}
	}
	if !first.IsValid() {
		return "", fmt.Errorf("%s, which has the default route, has no address", best.device)
	}
	return first.String(), nil
}

func defaultRoute(tables fs.FS, name string, parse func(fields []string) (route, bool)) (best route, found bool) {
	table, _ := fs.ReadFile(tables, name) // A family that is switched off has no table.
	for line := range strings.Lines(string(table)) {
		r, ok := parse(strings.Fields(line))
		// Routes that reject traffic name no interface, or loopback.
		if ok && r.device != "lo" && r.device != "*" && (!found || r.metric < best.metric) {
			best, found = r, true
		}
	}
	return best, found
}

// parseRoute4 reads: interface, destination, gateway, flags, references, use, metric, mask.
func parseRoute4(fields []string) (route, bool) {
	if len(fields) < 8 || fields[7] != "00000000" {
		return route{}, false
	}
	number, gatewayErr := strconv.ParseUint(fields[2], 16, 32)
	metric, metricErr := strconv.ParseUint(fields[6], 10, 32)
	var gateway [4]byte
	binary.NativeEndian.PutUint32(gateway[:], uint32(number))
	return route{fields[0], netip.AddrFrom4(gateway), metric}, gatewayErr == nil && metricErr == nil
}

// parseRoute6 reads: destination, its length, source, its length, gateway, metric, references, use, flags, interface.
// The gateway is usually link-local, so it does not help to choose an address.
func parseRoute6(fields []string) (route, bool) {
	if len(fields) < 10 || fields[1] != "00" {
		return route{}, false
	}
	metric, err := strconv.ParseUint(fields[5], 16, 32)
	return route{fields[9], netip.IPv6Unspecified(), metric}, err == nil
}

func interfaceAddresses(device string) ([]netip.Prefix, error) {
	link, err := net.InterfaceByName(device)
	if err != nil {
		return nil, err
	}
	addresses, err := link.Addrs()
	var prefixes []netip.Prefix
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes, err
}
