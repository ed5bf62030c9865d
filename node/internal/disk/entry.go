package disk

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Kind is the type of an Entry.
type Kind string

// The kinds. Special is a device, a socket or a pipe, which is never written or replaced.
const (
	Absent    Kind = "absent"
	File      Kind = "file"
	Link      Kind = "link"
	Directory Kind = "directory"
	Special   Kind = "special"
)

// An Entry describes a file, a link or a folder, or the absence of one. It is part of the state format.
type Entry struct {
	Kind Kind `json:"kind"`
	// Digest and Size are those of a file's content.
	Digest string `json:"digest,omitempty"`
	Size   int64  `json:"size,omitempty"`
	Mode   Mode   `json:"mode,omitempty"`
	// Target is where a link points.
	Target string `json:"target,omitempty"`
	// Owner is set on a file that belongs to another user or group than the agent's.
	Owner *Owner `json:"owner,omitempty"`
	// Attributes holds the extended attributes that an existing file had.
	Attributes Attributes `json:"attributes,omitempty"`
}

// An Owner is a file's user and group.
type Owner struct {
	User  int `json:"user"`
	Group int `json:"group"`
}

func agentOwner() Owner { return Owner{os.Geteuid(), os.Getegid()} }

func (o Owner) String() string { return fmt.Sprintf("%d:%d", o.User, o.Group) }

// OwnedBy returns a file's owner.
func (e Entry) OwnedBy() Owner {
	if e.Owner == nil {
		return agentOwner()
	}
	return *e.Owner
}

// Matches reports whether both have the same kind, content and mode.
func (e Entry) Matches(other Entry) bool {
	return e.Kind == other.Kind && e.Digest == other.Digest && e.Size == other.Size && e.Mode == other.Mode && e.Target == other.Target
}

// Satisfies reports whether e matches want, and also has its owner and the attributes that it names.
func (e Entry) Satisfies(want Entry) bool {
	for name, value := range want.Attributes {
		if found, ok := e.Attributes[name]; !ok || !bytes.Equal(found, value) {
			return false
		}
	}
	return e.Matches(want) && e.OwnedBy() == want.OwnedBy()
}

// Mode is a file's mode as chmod takes it. Its text is octal, such as "0644".
type Mode uint32

func (m Mode) String() string { return fmt.Sprintf("%04o", uint32(m)) }

// MarshalText implements encoding.TextMarshaler.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Mode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(string(text), 8, 12)
	if err != nil {
		return fmt.Errorf("mode %q is not octal from 0000 to 7777", text)
	}
	*m = Mode(bits)
	return nil
}

// WorldReadable reports whether every user may read the file.
func (m Mode) WorldReadable() bool { return m&0o004 != 0 }

// Digest reads r to its end, and returns the digest and the size of what it held.
func Digest(r io.Reader) (string, int64, error) {
	hash := sha256.New()
	size, err := io.Copy(hash, r)
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), size, err
}

func describe(info fs.FileInfo) Entry {
	stat := info.Sys().(*syscall.Stat_t)
	mode := Mode(stat.Mode & 0o7777)
	switch info.Mode().Type() {
	case fs.ModeDir:
		return Entry{Kind: Directory, Mode: mode}
	case fs.ModeSymlink:
		return Entry{Kind: Link}
	case 0:
		entry := Entry{Kind: File, Size: info.Size(), Mode: mode}
		if owner := (Owner{int(stat.Uid), int(stat.Gid)}); owner != agentOwner() {
			entry.Owner = &owner
		}
		return entry
	}
	return Entry{Kind: Special}
}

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
