package disk

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxAttributeSize is Linux's limit on a value, and on the list of names.
const maxAttributeSize = 64 << 10

// Attributes holds a file's extended attributes, among them its ACL and its capabilities.
type Attributes map[string][]byte

// isDerived reports whether the system computes an attribute for each new file, so that copying it would be wrong.
func isDerived(name string) bool {
	return name == "security.selinux" || name == "security.ima" || name == "security.evm"
}

func readAttributes(f *os.File) (Attributes, error) {
	fd := int(f.Fd())
	size, err := unix.Flistxattr(fd, nil)
	if errors.Is(err, unix.ENOTSUP) || (err == nil && size == 0) {
		return nil, nil
	}
	buffer := make([]byte, maxAttributeSize)
	if size, err = unix.Flistxattr(fd, buffer); err != nil {
		return nil, fmt.Errorf("listing the attributes of %s: %w", f.Name(), err)
	}
	attributes := Attributes{}
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		if name == "" || isDerived(name) {
			continue
		}
		size, err := unix.Fgetxattr(fd, name, buffer)
		if err != nil {
			return nil, fmt.Errorf("reading the attribute %s of %s: %w", name, f.Name(), err)
		}
		attributes[name] = slices.Clone(buffer[:size])
	}
	return attributes, nil
}

// set sets the attributes in reverse order of name, so that user.* is set before an ACL can take away the permission to do so.
func (a Attributes) set(f *os.File) error {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(a))) {
		if err := unix.Fsetxattr(int(f.Fd()), name, a[name], 0); err != nil {
			return fmt.Errorf("setting the attribute %s: %w", name, err)
		}
	}
	return nil
}
