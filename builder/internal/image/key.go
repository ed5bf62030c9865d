package image

import (
	"regexp"
	"slices"
	"strings"
)

// A role is the part of an image's name that a key holds. The parts of the repository come first, in their order.
type role int

const (
	noRole role = iota
	registryRole
	organizationRole
	repositoryRole
	imageRole
	nameRole
	tagRole
	versionRole
	digestRole
	roleCount
)

// A key holds what can be inferred about a value from the name of its field, flag or variable.
type key struct {
	name string
	role role
	// stem is the name without its role. Keys with one stem describe one image: PROXY_IMAGE and proxyImageTag both have the stem
	// "proxy".
	stem string
	// saysImage is set if any word is "image", and isPlural if that is "images".
	saysImage, isPlural bool
	// isProperty is set if it names something about an image, such as its pull policy or its format.
	isProperty bool
	// isBase is set for a base image, to which a program adds the tag.
	isBase bool
	// These describe the subject of the value, and of everything nested in it.
	aboutContainers, aboutMachines, aboutLabels, aboutSources, isProse bool
	// marksMachine and marksSource describe the subject of the key's siblings.
	marksMachine, marksSource bool
}

var (
	keyWordPattern   = regexp.MustCompile(`[A-Z]?[a-z]+\d*|[A-Z]+\d*|\d+`)
	acronymPattern   = regexp.MustCompile(`([A-Z])([A-Z][a-z])`)
	extensionPattern = regexp.MustCompile(`\.(?:ya?ml|json|toml|ini|txt|list|env|conf|properties)$`)
	joinedPattern    = regexp.MustCompile(`^(base|docker|container|default)?(image)(name|tag|version|repo|repository|registry)?$`)
)

// keyWords splits a key in any convention into lower-case words. An annotation's domain and a file's extension are left out.
func keyWords(name string) []string {
	name = extensionPattern.ReplaceAllString(name[strings.LastIndex(name, "/")+1:], "")
	var words []string
	for _, word := range keyWordPattern.FindAllString(acronymPattern.ReplaceAllString(name, "$1 $2"), -1) {
		word = strings.ToLower(word)
		if joined := joinedPattern.FindStringSubmatch(word); joined != nil {
			words = append(words, strings.Fields(strings.Join(joined[1:], " "))...)
		} else {
			words = append(words, word)
		}
	}
	return words
}

// anyOf reports whether one of the words is in a list with spaces between its entries.
func anyOf(words []string, list string) bool {
	for entry := range strings.SplitSeq(list, " ") {
		if slices.Contains(words, entry) {
			return true
		}
	}
	return false
}

func parseKey(name string) *key {
	words := keyWords(name)
	k := &key{name: name, saysImage: anyOf(words, "image images img"), isPlural: anyOf(words, "images"), isBase: anyOf(words, "base")}
	if len(words) > 2 && words[0] == "related" && words[1] == "image" {
		k.role, k.stem = imageRole, strings.Join(words, " ")
		return k
	}
	// An allow list or a deny list holds prefixes of names, and nothing pulls those.
	if k.isPlural && anyOf(words, "allow allowed deny denied exempt exclude excluded ignore ignored skip trusted blocked") {
		k.isProperty = true
		return k
	}
	var stem []string
	k.role, stem = roleOf(words)
	stem = slices.DeleteFunc(slices.Clone(stem), func(word string) bool {
		return anyOf([]string{word}, "image img docker container base default global")
	})
	k.stem = strings.Join(stem, " ")
	k.isProperty = anyOf(words, "policy secret secrets tag version format type size width height ratio dir directory folder path file "+
		"host server endpoint address addr port socket service cache timeout interval prefix suffix registry "+
		"user owner arch platform os variant id")
	k.aboutContainers = anyOf(words, "container containers docker oci sidecar sidecars pod")
	// Disks and pictures are called images too.
	k.aboutMachines = anyOf(words, "machine machines vm vms ami glance") || (k.saysImage && k.stem == "node") ||
		anyOf(lastOf(stem), "os disk disks boot rbd backing background logo icon avatar banner thumbnail")
	k.aboutLabels = anyOf(lastOf(words), "label labels selector selectors taint taints toleration tolerations limits requests expr")
	k.aboutSources = anyOf(lastOf(stem), "git github chart charts helm dependencies")
	k.isProse = anyOf(lastOf(words), "description summary")
	k.marksMachine = anyOf(words, "flavor flavour sku") || name == "pool" ||
		(anyOf(words, "instance machine server vm") && anyOf(lastOf(words), "type size"))
	k.marksSource = len(words) == 1 && anyOf(words, "chart branch commit")
	return k
}

func lastOf(words []string) []string { return words[max(0, len(words)-1):] }

// roleOf returns the role that a key's last words give it, and the words before them.
func roleOf(words []string) (role, []string) {
	if len(words) == 0 {
		return noRole, nil
	}
	last, before := words[len(words)-1], words[:len(words)-1]
	if slices.Contains([]string{"name", "ref", "reference", "url", "uri", "spec", "override"}, last) {
		if earlier, rest := roleOf(before); earlier == imageRole || earlier == registryRole || earlier == repositoryRole {
			return earlier, rest
		}
	}
	switch last {
	case "registry", "hub":
		return registryRole, before
	case "organization", "org", "project", "namespace":
		return organizationRole, before
	case "repository", "repo":
		return repositoryRole, before
	case "image", "images", "img":
		return imageRole, before
	case "name":
		return nameRole, before
	case "tag":
		return tagRole, before
	case "version":
		return versionRole, before
	case "digest", "sha", "sha256":
		return digestRole, before
	}
	return noRole, words
}
