package artifact

import (
	"regexp"
	"strings"
)

// MaxTagLength is the limit that the OCI distribution specification sets.
const MaxTagLength = 128

// These names end up in file paths and URLs. go-containerregistry's name package would accept ".." as an element of a path.
var (
	repositoryPattern = regexp.MustCompile(`^[a-z0-9]+([._-]+[a-z0-9]+)*(/[a-z0-9]+([._-]+[a-z0-9]+)*)*$`)
	hostPattern       = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(:\d+)?$`)
	tagPattern        = regexp.MustCompile(`^\w[\w.-]*$`)
)

// IsRepository reports whether name is a valid repository path, without a host.
func IsRepository(name string) bool { return repositoryPattern.MatchString(name) }

// IsPrefix reports whether name is a registry's host, with an optional port and an optional repository path: HOST[:PORT][/PATH].
func IsPrefix(name string) bool {
	host, path, hasPath := strings.Cut(name, "/")
	return hostPattern.MatchString(host) && (!hasPath || IsRepository(path))
}

// IsTag reports whether name is a valid tag.
func IsTag(name string) bool { return len(name) <= MaxTagLength && tagPattern.MatchString(name) }
