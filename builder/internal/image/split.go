package image

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// A group holds, by role, the settings of one scope that have the same stem.
type group struct {
	stem     string
	settings [roleCount]*setting
}

func (g *group) value(r role) string {
	if g == nil || g.settings[r] == nil {
		return ""
	}
	return strings.TrimSpace(g.settings[r].text.value)
}

// groupsOf sorts settings into groups. A role that comes again starts the next group.
func groupsOf(settings []*setting) []*group {
	var groups []*group
	latest := map[string]*group{}
	for _, v := range settings {
		if v.key.role == noRole || v.isName || (v.key.role == imageRole && v.key.isPlural) {
			continue
		}
		g := latest[v.key.stem]
		if g != nil && g.value(v.key.role) != "" && v.text.value == "" {
			continue
		}
		if g == nil || g.value(v.key.role) != "" {
			g = &group{stem: v.key.stem}
			groups, latest[g.stem] = append(groups, g), g
		}
		g.settings[v.key.role] = v
	}
	return groups
}

// sharedOf returns the group that sets a registry or a tag but no repository. If there is none, it returns the inherited group.
func sharedOf(groups []*group, inherited *group) *group {
	for _, g := range groups {
		hasName := g.value(repositoryRole) != "" || g.value(imageRole) != ""
		hasImageTag := g.value(tagRole) != "" && g.settings[tagRole].key.saysImage
		if g.stem == "" && !hasName && (g.registry() != nil || (inherited == nil && hasImageTag)) {
			return g
		}
	}
	return inherited
}

var (
	pathPattern   = regexp.MustCompile(`^[\w.-]+(?::\d+)?(?:/[a-z0-9._-]+)*/?$`)
	digestPattern = regexp.MustCompile(`(?:sha256:)?([0-9a-f]{64})$`)
)

// registry returns the setting that names a registry, or a namespace on Docker Hub.
func (g *group) registry() *setting {
	value := g.value(registryRole)
	if value == "" || !pathPattern.MatchString(value) || (!hasHost(value) && g.settings[registryRole].key.name != "hub") {
		return nil
	}
	return g.settings[registryRole]
}

// splits adds the names that are spread over several settings, and returns the group that nested names inherit.
func (s *scanner) splits(settings []*setting, c scope) *group {
	mayHoldName := func(v *setting) bool {
		return v.key.role == registryRole || v.key.role == repositoryRole || v.key.role == imageRole || v.key.role == tagRole ||
			v.key.role == versionRole || c.key.role == imageRole || c.declared != nil
	}
	if c.qualifiedOnly || (c.aboutLabels && !c.isInList) || !slices.ContainsFunc(settings, mayHoldName) {
		return c.shared
	}
	groups := groupsOf(settings)
	c.shared = sharedOf(groups, c.shared)
	for _, g := range groups {
		s.assemble(g, c)
	}
	return c.shared
}

// A splitName is a name that is being assembled from several settings.
type splitName struct {
	*group
	saysImage bool
	parts     []*setting
	// tag and digest are nil where the last part holds them, or nothing does.
	tag, digest *setting
}

func (s *scanner) assemble(g *group, c scope) {
	n := splitName{group: g, saysImage: g.stem == "" && (c.key.role == imageRole || c.declared != nil)}
	for _, v := range g.settings {
		n.saysImage = n.saysImage || (v != nil && (v.key.saysImage || v.declared != nil))
	}
	n.findParts(c)
	if n.parts == nil {
		return
	}
	last := n.parts[len(n.parts)-1]
	n.inherit(c.shared)
	hasTagKey := n.tag != nil || n.digest != nil || g.settings[tagRole] != nil || g.settings[versionRole] != nil
	isWhole := !isBare(n.value(last.key.role)) || (last.key.role == imageRole && !last.key.isBase && !hasTagKey)
	if len(n.parts) == 1 && isWhole && !isPattern(g.value(registryRole)) {
		return
	}
	found := n.candidate()
	for _, v := range n.parts {
		v.isPart = true
	}
	if isPattern(g.value(registryRole)) || !n.isPlausible(found, c) {
		// Unless a template completes it, the last part may still be a whole name beside a version that is no tag.
		last.isPart = isPattern(found.name+g.value(registryRole)) || (!isWhole && (n.tag == nil || n.tag.key.role != versionRole))
		return
	}
	if len(n.parts) > 1 && n.parts[0] == g.settings[n.parts[0].key.role] {
		s.partKeys[last.key] = true
	}
	found.isCertain = n.saysImage && (strings.Contains(found.name, "/") || last.key.role != nameRole)
	s.add(found, c.declared, last.declared, n.parts[0].declared)
}

// findParts picks the settings that make up the repository.
func (n *splitName) findParts(c scope) {
	last := imageRole
	if n.value(imageRole) == "" {
		last = repositoryRole
		if n.isNamePart(c) {
			last = nameRole
		}
	}
	name := n.value(last)
	if name == "" {
		return
	}
	n.parts = []*setting{n.settings[last]}
	repository := n.value(repositoryRole)
	// A repository beside a name that has its own tag may be one of source code.
	isOwnRepository := pathPattern.MatchString(repository) && !gitPattern.MatchString(repository) &&
		(isBare(name) || hasHost(repository) || n.registry() != nil || n.settings[repositoryRole].key.saysImage)
	if last != repositoryRole && !n.hasHost() && (isOwnRepository || isPattern(repository)) {
		n.parts = slices.Insert(n.parts, 0, n.settings[repositoryRole])
	}
	if organization := n.settings[organizationRole]; n.value(organizationRole) != "" && !n.hasHost() && !strings.Contains(name, "/") &&
		(organization.key.saysImage || (c.key.role == imageRole && !c.isInList)) {
		n.parts = slices.Insert(n.parts, 0, organization)
	}
	if n.registry() != nil && !n.hasHost() {
		n.parts = slices.Insert(n.parts, 0, n.registry())
	}
}

// hasHost reports whether the parts so far start with a registry.
func (n *splitName) hasHost() bool {
	first := strings.TrimSpace(n.parts[0].text.value)
	return hasHostAndPath(first) || (len(n.parts) > 1 && hasHost(first))
}

// isNamePart reports whether the key `name` holds the last part of the image's name, rather than the name of the entry itself.
func (n *splitName) isNamePart(c scope) bool {
	name, repository := n.value(nameRole), strings.TrimSuffix(n.value(repositoryRole), "/")
	switch {
	case name == "":
		return false
	case repository == "":
		return n.saysImage || n.registry() != nil || (hasHost(name) && n.isVersioned(name))
	case name == path.Base(repository) && strings.Contains(repository, "/") && (c.isInList || strings.Count(repository, "/") > 1):
		return false
	case n.saysImage && !c.isInList:
		return true
	case c.isInList && !n.saysImage:
		return hasHost(repository) && !strings.Contains(repository, "/")
	case n.registry() != nil && !hasHost(repository):
		return !strings.Contains(repository, "/")
	}
	return hasHost(repository) && strings.Count(repository, "/") < 2
}

// isVersioned reports whether a name with a host has an image's tag beside it, and not the version of a module or an API.
func (n *splitName) isVersioned(name string) bool {
	slashes := strings.Count(name, "/")
	return (slashes > 0 && n.value(tagRole) != "") || (slashes > 1 && n.value(versionRole) != "")
}

// inherit completes the name from its own group, and then from the shared one.
func (n *splitName) inherit(shared *group) {
	last := n.parts[len(n.parts)-1]
	inherits := shared != nil && shared != n.group && !n.hasHost() && n.registry() == nil && shared.registry() != nil
	if inherits {
		n.parts = slices.Insert(n.parts, 0, shared.registry())
	}
	if !isBare(n.value(last.key.role)) {
		return
	}
	if digestPattern.MatchString(n.value(digestRole)) {
		n.digest = n.settings[digestRole]
	}
	switch {
	case n.value(tagRole) != "":
		n.tag = n.settings[tagRole]
	case n.value(versionRole) != "":
		n.tag = n.settings[versionRole]
	case shared.value(tagRole) != "" && (inherits || (n.saysImage && shared.settings[tagRole].key.saysImage)):
		n.tag = shared.settings[tagRole]
	}
	if n.tag != nil && strings.HasPrefix(n.tag.text.value, "sha256:") {
		n.tag, n.digest = nil, n.tag
	}
}

var versionPattern = regexp.MustCompile(`[:@][^/]*$`)

func (n *splitName) candidate() *candidate {
	found := &candidate{form: split, at: n.parts[len(n.parts)-1].at}
	var names []string
	for _, v := range n.parts {
		part := v.text.trim("/")
		found.parts, names = append(found.parts, part), append(names, part.value)
	}
	found.name = strings.Join(names, "/")
	last := found.parts[len(found.parts)-1]
	found.parts[len(found.parts)-1] = last.slice(0, len(last.value)-len(versionPattern.FindString(last.value)))
	holder := last
	if n.tag != nil {
		holder = n.tag.text.trim("")
		found.name += ":" + holder.value
	}
	if n.digest != nil && !strings.Contains(found.name, "@") {
		holder = n.digest.text.trim("")
		found.name += "@sha256:" + holder.value[max(0, len(holder.value)-64):]
	}
	if m := digestPattern.FindStringSubmatchIndex(holder.value); m != nil && strings.Contains(found.name, "@") {
		found.digest = holder.slice(m[2], m[3])
	}
	if isBare(found.name) {
		found.form = untagged
	}
	return found
}

// isPlausible reports whether the parts name an image, and not a chart, a source repository or a machine image.
func (n *splitName) isPlausible(found *candidate, c scope) bool {
	r, err := Parse(found.name)
	first := n.parts[0].key
	if err != nil || gitPattern.MatchString(r.Repository) || ((c.aboutSources || first.aboutSources) && !n.saysImage) {
		return false
	}
	if hasHostAndPath(found.name) || n.parts[0].declared != nil || c.declared != nil {
		return true
	}
	hasTag := n.tag != nil && n.tag.key.role == tagRole
	if !isPlausible(versionPattern.ReplaceAllString(found.name, "")) && (!hasTag || !n.saysImage) {
		return false
	}
	if first.role == repositoryRole && hasTag {
		return n.saysImage || strings.Contains(found.name, "/") || r.Tag == "latest" || strings.ContainsAny(r.Tag, "0123456789")
	}
	isRepository := first.role == repositoryRole && n.tag != nil && strings.Contains(found.name, "/")
	aboutMachines := (c.aboutMachines || first.aboutMachines) && !first.aboutContainers
	return (n.saysImage || isRepository || first.role == registryRole) && (hasTag || !aboutMachines)
}
