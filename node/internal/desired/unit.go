package desired

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

const maxUnitSize = 1 << 20

var unitPattern = regexp.MustCompile(`^[\w:.\\-]+(@[\w:.\\@-]*)?\.(service|socket|device|mount|automount|swap|target|path|timer|slice)$`)

// Unit returns the name of the unit that file defines, if it defines one.
func Unit(file state.File) (string, bool) {
	folder, name := path.Split(file.Path)
	return name, file.Kind == disk.File && folder == hostpath.UnitFolder+"/" && unitPattern.MatchString(name)
}

// VendorFolders returns where packages put units. A later folder wins.
func VendorFolders() []string {
	return []string{"/lib/systemd/system", "/usr/lib/systemd/system", "/usr/local/lib/systemd/system"}
}

// VendorUnit returns the path of a package's unit, or "" if the host has none of that name.
func VendorUnit(d *disk.Disk, unit string) string { return findUnit(d, unit, VendorFolders()) }

func findUnit(d *disk.Disk, unit string, folders []string) string {
	for _, name := range []string{unit, hostpath.UnitTemplate(unit)} {
		for _, folder := range slices.Backward(folders) {
			if entry, _, err := d.Stat(path.Join(folder, name)); err == nil && entry.Kind != disk.Absent {
				return path.Join(folder, name)
			}
		}
	}
	return ""
}

// An enabler finds the links that `systemctl enable` makes for a generation's units.
type enabler struct {
	disk       *disk.Disk
	generation state.Generation
	contents   Contents
	// done holds the units that have been enabled, since Also= settings may form a cycle.
	done     map[string]bool
	links    []state.File
	problems problem.List
}

// EnablingLinks returns the links that enable a generation's units, whose text is in contents.
func EnablingLinks(d *disk.Disk, generation state.Generation, contents Contents) ([]state.File, problem.List) {
	e := enabler{disk: d, generation: generation, contents: contents, done: map[string]bool{}}
	for _, file := range generation.Files {
		if unit, ok := Unit(file); ok {
			e.enable(unit, file)
		}
	}
	return e.links, e.problems
}

// enable enables a unit and those that its Also= settings name. The cause is the release's file that made this necessary.
func (e *enabler) enable(unit string, cause state.File) {
	if e.done[unit] {
		return
	}
	e.done[unit] = true
	definition, text, own := e.find(unit)
	if definition == "" {
		e.problems.Add(problem.Warnf(cause.Path, "Also leads to %s, which the host lacks or has masked, so it is not enabled", unit))
		return
	}
	install := installSection{}
	install.read(text)
	for _, dropIn := range e.generation.Files {
		if path.Dir(dropIn.Path) == path.Join(hostpath.UnitFolder, path.Base(definition)+".d") && path.Ext(dropIn.Path) == ".conf" {
			install.read(string(e.contents[dropIn.Digest]))
		}
	}
	instances := install.instances(unit, e.generation)
	for _, instance := range instances {
		paths, bad := install.links(instance)
		for _, key := range bad {
			e.refuse(definition, key, cause)
		}
		for _, name := range paths {
			e.link(name, definition, own, cause)
		}
	}
	if len(instances) == 0 {
		instances = []string{unit}
	}
	for _, instance := range instances {
		for _, word := range install["Also"] {
			if other := specifiers(instance).Replace(word); unitPattern.MatchString(other) {
				e.enable(other, cause)
			} else {
				e.refuse(definition, "Also", cause)
			}
		}
	}
}

// find returns the path and the text of the file that defines a unit, and whether it is the release's.
// The path is empty if the unit is missing or masked.
func (e *enabler) find(unit string) (definition, text string, own bool) {
	for _, name := range []string{unit, hostpath.UnitTemplate(unit)} {
		local := path.Join(hostpath.UnitFolder, name)
		if i := slices.IndexFunc(e.generation.Files, func(f state.File) bool { return f.Path == local }); i >= 0 {
			return local, string(e.contents[e.generation.Files[i].Digest]), true
		}
	}
	definition = findUnit(e.disk, unit, append(VendorFolders(), hostpath.UnitFolder))
	content, err := e.disk.ReadFile(definition, maxUnitSize)
	if definition == "" || err != nil || len(content) == 0 {
		return "", "", false
	}
	return definition, string(content), false
}

func (e *enabler) link(name, target string, own bool, cause state.File) {
	// The host's unit may already be enabled by a link into /lib, while target is the same file under /usr/lib.
	if found, _, err := e.disk.Stat(name); !own && err == nil && found.Kind == disk.Link && path.Base(found.Target) == path.Base(target) {
		target = found.Target
	}
	if !slices.ContainsFunc(e.links, func(f state.File) bool { return f.Path == name && f.Target == target }) {
		e.links = append(e.links, state.File{Path: name, Entry: disk.Entry{Kind: disk.Link, Target: target}, Component: cause.Component})
	}
}

func (e *enabler) refuse(definition, key string, cause state.File) {
	e.problems.Add(problem.Errorf(definition, "%s in its [Install] section holds something that is not a unit's name", key).
		WithFix("correct the component %s, and build the release again", cause.Component))
}

// An installSection holds the words of each key under [Install].
type installSection map[string][]string

// read adds a unit file's settings. It does not use the parser of go-systemd, which refuses lines longer than 2 KiB. Systemd accepts those,
// and a long no_proxy reaches that length.
func (s installSection) read(text string) {
	var (
		section   string
		continued []string
	)
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff") + "\n\n") {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
			continue
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			continued = append(continued, line[:len(line)-1])
			continue
		}
		line, continued = strings.TrimSpace(strings.Join(append(continued, line), " ")), nil
		key, value, isSetting := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		switch {
		case strings.HasPrefix(line, "["):
			section = line
		case section != "[Install]" || !isSetting:
		case value == "":
			delete(s, key)
		default:
			for word := range strings.FieldsSeq(value) {
				s[key] = append(s[key], strings.Trim(word, `"'`))
			}
		}
	}
}

// instances returns the unit itself. For a template unit, it returns the default instance and the instances among the generation's
// services.
func (s installSection) instances(unit string, generation state.Generation) []string {
	prefix, suffix, isTemplate := strings.Cut(unit, "@.")
	if !isTemplate {
		return []string{unit}
	}
	var names []string
	if defaults := s["DefaultInstance"]; len(defaults) > 0 {
		names = append(names, prefix+"@"+defaults[len(defaults)-1]+"."+suffix)
	}
	for _, service := range generation.Services {
		if service.Name != unit && hostpath.UnitTemplate(service.Name) == unit {
			names = append(names, service.Name)
		}
	}
	return names
}

// links returns the paths that enable unit, and the keys whose values are not names.
func (s installSection) links(unit string) (paths, bad []string) {
	if !unitPattern.MatchString(unit) {
		return nil, []string{"DefaultInstance"}
	}
	for _, rule := range []struct{ key, suffix string }{
		{"WantedBy", ".wants/" + unit}, {"RequiredBy", ".requires/" + unit}, {"UpheldBy", ".upholds/" + unit}, {"Alias", ""},
	} {
		for _, word := range s[rule.key] {
			switch name := specifiers(unit).Replace(word); {
			case !unitPattern.MatchString(name):
				bad = append(bad, rule.key)
			case name+rule.suffix != unit:
				paths = append(paths, hostpath.UnitFolder+"/"+name+rule.suffix)
			}
		}
	}
	return paths, bad
}

func specifiers(unit string) *strings.Replacer {
	stem := strings.TrimSuffix(unit, path.Ext(unit))
	prefix, instance, _ := strings.Cut(stem, "@")
	return strings.NewReplacer("%n", unit, "%N", stem, "%p", prefix, "%i", instance)
}
