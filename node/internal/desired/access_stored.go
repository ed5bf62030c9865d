package desired

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/waybill-dev/waybill/internal/authfile"
	"github.com/waybill-dev/waybill/node/internal/state"
)

// A Reader returns the stored content of a generation's file.
type Reader func(state.File) ([]byte, error)

// StoredAccess recovers the settings that a generation's files were made from, except the prefix. If it fails, it still returns those that
// it could read.
func StoredAccess(g state.Generation, read Reader) (RegistryAccess, error) {
	access := RegistryAccess{Mirror: g.ImageMirror}
	var errs error
	for _, file := range g.Files {
		if file.Component != state.AccessComponent {
			continue
		}
		content, err := read(file)
		switch {
		case err != nil:
		case path.Base(file.Path) == authorityName:
			access.CA = content
		case path.Base(file.Path) == hostsName:
			access.PlainHTTP = bytes.HasPrefix(content, []byte(`server = "http://`))
		case file.Path == podmanLogins:
			access.Keychain, err = storedLogin(content, g.ImageRegistry)
		}
		errs = errors.Join(errs, err)
	}
	return access, errs
}

func storedLogin(content []byte, registry string) (authn.Keychain, error) {
	var file struct{ Auths map[string]authn.AuthConfig }
	if json.Unmarshal(content, &file) != nil {
		return nil, fmt.Errorf("the stored copy of %s holds no logins", podmanLogins)
	}
	return authfile.Logins{authfile.Host(registry): file.Auths[registry]}, nil
}

// Parts holds what one generation needs of a shared file. A credentials file has one part for each host. Any other file is a single part,
// whose name is empty.
type Parts map[string]json.RawMessage

// HoldsLogins reports whether name is one of the credentials files.
func HoldsLogins(name string) bool { return name == kubeletLogins || name == podmanLogins }

// PartsOf returns the parts that a generation needs of one of its files, which may also hold those of other releases.
func PartsOf(g state.Generation, file state.File, read Reader) (Parts, error) {
	if !HoldsLogins(file.Path) {
		return Parts{"": json.RawMessage(file.Digest + file.Target)}, nil
	}
	content, err := read(file)
	if err != nil {
		return nil, err
	}
	var stored struct{ Auths Parts }
	if json.Unmarshal(content, &stored) != nil {
		return nil, fmt.Errorf("the stored copy of %s holds no logins", file.Path)
	}
	parts := Parts{}
	for host, login := range stored.Auths {
		needed := host == g.ImageRegistry
		if file.Path == kubeletLogins && g.ImageMirror != "" {
			needed = g.Owns(path.Join(containerdFolder, host, hostsName))
		}
		// The registry is unknown where an old generation's bundle is damaged.
		if needed || g.ImageRegistry == "" {
			parts[host] = login
		}
	}
	return parts, nil
}

// EncodeLogins returns the file of logins that has these parts.
func (p Parts) EncodeLogins() ([]byte, error) {
	content, err := json.MarshalIndent(map[string]Parts{"auths": p}, "", "  ")
	return append(content, '\n'), err
}
