package image

import (
	"regexp"
	"slices"
	"strings"
)

// A role is the piece of an image's name that a key holds. The pieces of the name itself come first, in their order.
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

// A key is what the name of a field, a flag or a variable says about its value.
type key struct {
	name string
	role role
	// stem is what keys that spell one image have in common: proxy for both PROXY_IMAGE and proxyImageTag.
	stem string
	// saysImage is set if any word is "image", and isPlural if that is "images".
	saysImage, isPlural bool
	// isProperty is set if it names something about an image, such as its pull policy or its format.
	isProperty bool
	// isBase is set for a base image, to which a program adds the tag.
	isBase bool
	// These say what the value, and all below it, is about.
	aboutContainers, aboutMachines, aboutLabels, aboutSources, isProse bool
	// marksMachine and marksSource say the same of the key's siblings.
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

func parseKey(name string) *key {
	words := keyWords(name)
	has := func(list string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(" "+list+" ", " "+word+" ") })
	}
	k := &key{
		name: name, saysImage: has("image images img"), isPlural: has("images"), isBase: has("base"),
		isProperty: has("policy secret secrets tag version format type size width height ratio dir directory folder path file host server " +
			"endpoint address addr port socket service cache timeout interval prefix suffix registry user owner arch platform os variant id"),
		aboutContainers: has("container containers docker oci sidecar sidecars pod"),
		// Pictures and disks are called images too.
		aboutMachines: has("machine machines vm vms ami os node disk boot glance rbd backing background logo icon avatar banner thumbnail"),
		aboutLabels:   has("label labels selector selectors taint taints toleration tolerations limits requests expr query"),
		aboutSources:  has("git github gitlab chart charts helm dependencies"),
		isProse:       has("description summary"),
		marksMachine:  has("flavor flavour sku pool") || (has("instance machine server vm") && has("type size")),
		marksSource:   len(words) == 1 && has("chart branch commit"),
	}
	if len(words) > 2 && words[0] == "related" && words[1] == "image" {
		k.role, k.stem = imageRole, strings.Join(words, " ")
		return k
	}
	k.role, words = roleOf(words)
	words = slices.DeleteFunc(words, func(word string) bool {
		return slices.Contains([]string{"image", "img", "docker", "container", "base", "default", "global"}, word)
	})
	k.stem = strings.Join(words, " ")
	return k
}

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
