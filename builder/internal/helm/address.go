package helm

import (
	"regexp"
	"strings"
)

var (
	userPattern  = regexp.MustCompile(`^(\w+://)[^/?#]*@`)
	queryPattern = regexp.MustCompile(`(?s)[?#].*`)
)

// PublicAddress returns the address of a chart or a repository without its login and its query, either of which may hold a token.
func PublicAddress(address string) string {
	location, _ := cutQuery(userPattern.ReplaceAllString(address, "$1"))
	return location
}

// JoinAddress returns the address of a chart in a repository. The query stays at the end.
func JoinAddress(repository, name string) string {
	location, query := cutQuery(repository)
	return location + "/" + name + query
}

// IsArchiveAddress reports whether an address is that of one version's archive.
func IsArchiveAddress(address string) bool {
	location, _ := cutQuery(address)
	return strings.HasSuffix(location, ".tgz") || strings.HasSuffix(location, ".tar.gz")
}

func cutQuery(address string) (location, query string) {
	query = queryPattern.FindString(address)
	return strings.TrimRight(strings.TrimSuffix(address, query), "/"), query
}
