package component

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/problem"
)

var identifierPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_]*$`)

const seeFormat = "see docs/components.md"

// validate checks what can be known of a declaration by itself.
func (c *Component) validate() problem.List {
	problems := release.CheckName(c.Origin, "component", c.Name)
	problems.Add(release.CheckName(c.Origin, "namespace", c.Namespace)...)
	if c.Name == "global" {
		problems.Add(problem.Errorf(c.Origin, "Helm keeps the name global for itself").WithFix("give the component another name"))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		spec := c.Labels[name]
		if !identifierPattern.MatchString(name) {
			problems.Add(problem.Errorf(spec.Origin, "%q cannot be a label's name", name).
				WithFix("use lower-case letters, digits and underscores"))
		} else if err := spec.Validate(); err != nil {
			problems.Add(problem.Errorf(spec.Origin, "%v", err).WithLabel(name).WithFix(seeFormat))
		}
	}
	for _, check := range c.Checks {
		if check.When.IsZero() || check.Message.String() == "" || !slices.Contains([]string{"", "error", "warning"}, check.Severity) {
			problems.Add(problem.Errorf(check.Origin, "a check needs `when` and `message`, and its severity is error or warning").
				WithFix(seeFormat))
		}
	}
	for _, fact := range c.Facts {
		problems.Add(fact.validate()...)
	}
	for _, fixed := range c.Fixed {
		problems.Add(c.validateFixed(fixed)...)
	}
	return append(problems, c.validateHosts()...)
}

func (c *Component) validateFixed(f Fixed) problem.List {
	_, err := regexp.Compile(f.Pattern)
	switch spec := c.Labels[f.Name]; {
	case f.Name == "" || f.Reason == "":
		return problem.List{problem.Errorf(f.Origin, "a fixed setting needs `name` and `reason`").WithFix(seeFormat)}
	case err != nil:
		return problem.List{problem.Errorf(f.Origin, "%v", err).WithFix("correct `pattern`")}
	case f.File+f.Pattern+f.Unless != "" && (!strings.HasPrefix(f.File, "/") || f.Pattern == ""):
		return problem.List{problem.Errorf(f.Origin, "a setting in a host file needs an absolute `file` and a `pattern`").
			WithFix(seeFormat)}
	case f.File == "" && (spec == nil || spec.Scope == label.NodeScope):
		return problem.List{problem.Errorf(f.Origin, "the component declares no label %s for the whole cluster", f.Name).
			WithFix("name one that it does, or find the value with `file` and `pattern`")}
	}
	return nil
}

func (f Fact) validate() problem.List {
	types := []string{"name", "ip", "url", "members", "text"}
	switch {
	case !identifierPattern.MatchString(f.Name):
		return problem.List{problem.Errorf(f.Origin, "%q cannot be a fact's name", f.Name).
			WithFix("use lower-case letters, digits and underscores")}
	case f.Scope == ClusterScope:
		return nil
	case f.Scope != "" && f.Scope != "node":
		return problem.List{problem.Errorf(f.Origin, "there is no scope %q", f.Scope).WithFix("write node or cluster")}
	case !slices.Contains(types, f.Type):
		return problem.List{problem.Errorf(f.Origin, "the fact %s has no known type", f.Name).WithFix("set `type` to one of %v", types)}
	}
	return nil
}

func (c *Component) validateHosts() problem.List {
	var problems problem.List
	for _, f := range c.HostFiles {
		problems.Add(f.validateRoles()...)
		if f.FromImage == nil {
			problems.Add(c.validateBody(f.Body, f.Origin)...)
		} else if _, ok := c.Images[f.FromImage.Image]; !ok || f.Body != (Body{}) || !strings.HasPrefix(f.FromImage.Path, "/") {
			problems.Add(problem.Errorf(f.Origin, "fromImage takes a key of `images` and an absolute path, and no other content").
				WithFix(seeFormat))
		}
	}
	for _, f := range c.Fragments {
		problems.Add(f.validateRoles()...)
		problems.Add(c.validateBody(f.Body, f.Origin)...)
		if (f.Path.String() == "") == (f.Program == "") {
			problems.Add(problem.Errorf(f.Origin, "a fragment adds to one file or one program").WithFix("set either `path` or `program`"))
		}
	}
	for _, p := range c.Programs {
		problems.Add(p.validateRoles()...)
		problems.Add(c.validateBody(p.Body, p.Origin)...)
	}
	for _, s := range c.Services {
		problems.Add(s.validateRoles()...)
	}
	for _, r := range c.Requires {
		problems.Add(r.validateRoles()...)
		if !slices.Contains([]string{"file", "certificate", "program"}, r.Kind) {
			problems.Add(problem.Errorf(r.Origin, "a host cannot be asked for a %q", r.Kind).
				WithFix("set `kind` to file, certificate or program"))
		}
	}
	return problems
}

func (p Placement) validateRoles() problem.List {
	for _, role := range p.Roles {
		if role != release.Worker && role != release.ControlPlane {
			return problem.List{problem.Errorf(p.Origin, "there is no role %q", role).
				WithFix("write %s or %s", release.Worker, release.ControlPlane)}
		}
	}
	return nil
}

func (c *Component) validateBody(b Body, origin string) problem.List {
	if count(b.Template != "", b.File != "", b.Content != nil) != 1 {
		return problem.List{problem.Errorf(origin, "the entry needs one source of text").
			WithFix("set one of `template`, `file` and `content`")}
	}
	if name := b.Template + b.File; name != "" && c.Files[name] == nil {
		return problem.List{problem.Errorf(origin, "the component has no file %s", name).
			WithFix("write its path from the component's folder, as in host/app.service, and keep it out of .helmignore")}
	}
	return nil
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}
