package desired

import (
	"path"
	"strings"

	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node/internal/state"
)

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
