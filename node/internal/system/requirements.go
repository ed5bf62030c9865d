package system

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/problem"
)

const maxCertificateSize = 4 << 20

// Unmet returns a warning for each of a group's requirements that neither the disk nor the group's own files meet.
func Unmet(d *disk.Disk, group bundle.NodeGroup, now time.Time) (problems problem.List) {
	present := func(name string) bool {
		if slices.ContainsFunc(group.Files, func(f bundle.File) bool { return f.Path == name }) {
			return true
		}
		f, err := d.Read(name)
		if err == nil {
			f.Close()
		}
		// A socket exists even though it cannot be opened.
		return !disk.IsAbsent(err)
	}
	for _, need := range group.Requires {
		var err error
		switch {
		case need.Kind == "program" && !slices.ContainsFunc(programPaths(need.Path), present):
			err = errors.New("it is not installed")
		case need.Kind != "program" && !present(need.Path):
			err = errors.New("it is missing")
		case need.Kind == "certificate":
			err = checkCertificate(d, need.Path, now)
		}
		if err != nil {
			problems.Add(problem.Warnf(need.Path, "%s needs this %s, and %v", need.Component, need.Kind, err).WithFix("%s", need.Hint))
		}
	}
	return problems
}

// programPaths returns where a program may be: on systemd's search path, or in /opt/bin where /usr is read-only.
func programPaths(name string) []string {
	if path.IsAbs(name) {
		return []string{name}
	}
	folders := []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/opt/bin"}
	for i, folder := range folders {
		folders[i] = path.Join(folder, name)
	}
	return folders
}

// checkCertificate accepts a file with at least one valid certificate, since a CA file also holds old ones during a rotation.
func checkCertificate(d *disk.Disk, name string, now time.Time) error {
	rest, err := d.ReadFile(name, maxCertificateSize)
	if disk.IsAbsent(err) {
		return nil // The release brings it.
	}
	if err != nil {
		return err
	}
	reason := errors.New("it holds no PEM certificate")
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		switch {
		case err != nil:
			continue
		case now.After(certificate.NotAfter):
			reason = fmt.Errorf("it expired on %s", certificate.NotAfter.Format(time.RFC3339))
		case now.Before(certificate.NotBefore):
			reason = fmt.Errorf("by the host's clock it is not valid before %s", certificate.NotBefore.Format(time.RFC3339))
		default:
			return nil
		}
		if !certificate.IsCA {
			break
		}
	}
	return reason
}
