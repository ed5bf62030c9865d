package component

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/problem"
)

// Remote is a chart in a registry or a Helm repository.
type Remote struct {
	// Address may hold a token, so it is only for fetching. The component's Source is the address to show.
	Address string
	Version string
}

var (
	// Helm names an archive NAME-VERSION.tgz.
	archiveSuffixPattern = regexp.MustCompile(`(-v?\d+\.\d+\.\d+.*)?\.(tgz|tar\.gz)$`)
	// taggedPattern matches an address in a registry that ends in a tag or a digest.
	taggedPattern = regexp.MustCompile(`^(oci://[^/]+/[^:@]+)[:@]`)
)

// isRemote reports whether an entry names a URL, or a chart as @REPOSITORY/NAME.
func isRemote(fsys inputfs.FS, entry release.Component) bool {
	return entry.Location().IsRemote() || (strings.HasPrefix(entry.Chart.Value, "@") && !fsys.IsDir(entry.Chart.Local()))
}

// NamesOneVersion reports whether the address alone says which archive is meant.
func (r Remote) NamesOneVersion() bool {
	return helm.IsArchiveAddress(r.Address) || taggedPattern.MatchString(r.Address)
}

func (c *Component) setRemote(entry release.Component) problem.List {
	remote := Remote{strings.TrimRight(entry.Chart.Value, "/"), entry.Version}
	if strings.Contains(remote.Address, "?") {
		remote.Address = entry.Chart.Value // a token may end in a slash
	}
	public := helm.PublicAddress(remote.Address)
	scheme, rest, _ := strings.Cut(remote.Address, "://")
	beforeQuery, _, _ := strings.Cut(rest, "?")
	host, _, _ := strings.Cut(beforeQuery, "/")
	_, hasPassword := label.CutPasswords(scheme + "://" + beforeQuery)
	var p problem.Problem
	switch {
	case !slices.Contains([]string{"oci", "http", "https"}, scheme) && !strings.HasPrefix(public, "@"):
		p = problem.Errorf(entry.Origin, "%s is remote, and only a chart over oci, https or http can be locked",
			helm.PublicAddress(label.Redact(entry.Location().Value))).WithFix("download it and name the folder")
	case strings.Contains(host, "@"), hasPassword:
		p = problem.Errorf(entry.Origin, "the chart's address holds credentials").
			WithFix("remove them, and log in with `helm repo add` or, for a registry, `helm registry login`")
	case entry.Version == "" && !remote.NamesOneVersion():
		p = problem.Errorf(entry.Origin, "the chart %s has no version", public).WithFix("add `version:`")
	default:
		c.Name = archiveSuffixPattern.ReplaceAllString(path.Base(public), "")
		if tagged := taggedPattern.FindStringSubmatch(public); tagged != nil {
			c.Name = path.Base(tagged[1])
		}
		c.Source, c.Dir, c.Remote = public, public, &remote
		return nil
	}
	return problem.List{p}
}

// CheckRemote reports what is wrong with a remote component's chart, once that has been downloaded.
func (c *Component) CheckRemote(chart helm.Files) error {
	var problems problem.List
	if chart[specFile] != nil {
		problems.Add(problem.Errorf(c.Origin, "%s has a %s, whose labels must be known without a network", c.Source, specFile).
			WithFix("download it with `helm pull`, and name the .tgz"))
	}
	if c.Remote.Version != "" && !chart.HasVersion(c.Remote.Version) {
		problems.Add(problem.Errorf(c.Origin, "%s has the version %s, not %s", c.Source, chart.Version(), c.Remote.Version).
			WithFix("correct the address or the version"))
	}
	return problems.Err()
}
