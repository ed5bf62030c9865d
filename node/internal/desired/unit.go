package desired

import (
	"path"
	"regexp"
	"slices"

	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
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

// hostUnit returns the path and the text of a unit that the host has. Both are empty if it is missing or masked.
func hostUnit(d *disk.Disk, unit string) (definition, text string) {
	definition = findUnit(d, unit, append(VendorFolders(), hostpath.UnitFolder))
	if definition == "" {
		return "", ""
	}
	content, err := d.ReadFile(definition, maxUnitSize)
	if err != nil || len(content) == 0 {
		return "", ""
	}
	return definition, string(content)
}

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
