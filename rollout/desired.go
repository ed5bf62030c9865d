package rollout

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/rollout/internal/kube"
)

// Namespace and Name are those of the ConfigMap that holds the desired state.
const (
	Namespace = "kube-system"
	Name      = "waybill-rollout"
)

const (
	// formatVersion is that of the desired state, the slots and the nodes' reports.
	formatVersion       = 1
	controlPlane        = "control-plane"
	defaultBudget       = "1"
	defaultDrainTimeout = 10 * time.Minute
	desiredOrigin       = "ConfigMap " + Namespace + "/" + Name
)

var (
	referencePattern = regexp.MustCompile(`^oci://[A-Za-z0-9.:\[\]-]+(/[a-z0-9._-]+)+$`)
	digestPattern    = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	groupPattern     = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]*[a-z0-9])?$`)
	budgetPattern    = regexp.MustCompile(`^([1-9][0-9]{0,5}|([1-9][0-9]?|100)%)$`)
)

// Desired says which release the nodes should run, and how they get there.
type Desired struct {
	// Reference is the bundle's repository as nodes reach it, with no tag or digest:
	// oci://registry.example.com/k8s/platform-bundle.
	Reference string `json:"reference"`
	Digest    string `json:"digest"`
	// ControlPlane names the groups that go first, one node at a time. The group
	// "control-plane" does so whether it is named or not.
	ControlPlane []string `json:"controlPlane,omitempty"`
	// Groups follow, one after the other. Those that are left out come last, by name.
	Groups []Group `json:"groups,omitempty"`
	// MaxUnavailable is each group's budget, such as "3" or "10%". The default is "1".
	MaxUnavailable string `json:"maxUnavailable,omitempty"`
	// DrainTimeout limits each drain. The default is ten minutes.
	DrainTimeout time.Duration `json:"-"`
	// Paused lets nodes fetch the release, but none start on it.
	Paused bool `json:"paused"`
	// Allow holds the exceptions to what nodes refuse.
	Allow Allow `json:"allow,omitzero"`
}

// A Group is a node group's place in the order.
type Group struct {
	Name string `json:"name"`
	// MaxUnavailable, if set, replaces the rollout's.
	MaxUnavailable string `json:"maxUnavailable,omitempty"`
}

// NewDesired returns the desired state for a release, with its groups in the release's order.
func NewDesired(reference, digest string, release *bundle.Metadata) Desired {
	d := Desired{Reference: reference, Digest: digest}
	for _, group := range release.NodeGroups {
		if group.Role == controlPlane {
			d.ControlPlane = append(d.ControlPlane, group.Name)
		} else {
			d.Groups = append(d.Groups, Group{Name: group.Name})
		}
	}
	return d
}

// ParseGroups reads an order such as "canary,worker=10%". [Desired.Object] checks it.
func ParseGroups(text string) []Group {
	var groups []Group
	for _, item := range splitList(text) {
		name, budget, _ := strings.Cut(item, "=")
		groups = append(groups, Group{Name: strings.TrimSpace(name), MaxUnavailable: strings.TrimSpace(budget)})
	}
	return groups
}

// Object checks d and returns its ConfigMap. No agent writes to that, so a GitOps tool can own it.
func (d Desired) Object() (*unstructured.Unstructured, error) {
	if err := d.check("").Err(); err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("v1")
	object.SetKind("ConfigMap")
	object.SetNamespace(Namespace)
	object.SetName(Name)
	if d.Allow != (Allow{}) {
		object.SetAnnotations(d.Allow.annotations(d.Digest))
	}
	return object, unstructured.SetNestedStringMap(object.Object, d.data(), "data")
}

func (d Desired) data() map[string]string {
	groups := make([]string, len(d.Groups))
	for i, group := range d.Groups {
		groups[i] = strings.TrimSuffix(group.Name+"="+group.MaxUnavailable, "=")
	}
	return map[string]string{
		"version":        strconv.Itoa(formatVersion),
		"reference":      d.Reference,
		"digest":         d.Digest,
		"controlPlane":   strings.Join(d.ControlPlane, ","),
		"groups":         strings.Join(groups, ","),
		"maxUnavailable": cmp.Or(d.MaxUnavailable, defaultBudget),
		"drainTimeout":   cmp.Or(d.DrainTimeout, defaultDrainTimeout).String(),
		"paused":         strconv.FormatBool(d.Paused),
	}
}

func readDesired(stored *kube.ConfigMap) (Desired, error) {
	d, err := parseDesired(stored.Data)
	if err != nil {
		return Desired{}, err
	}
	d.Allow = readAllow(stored, d.Digest)
	return d, nil
}

// parseDesired reads a ConfigMap's data, which people edit by hand.
func parseDesired(data map[string]string) (Desired, error) {
	get := func(key string) string { return strings.TrimSpace(data[key]) }
	version, _ := strconv.Atoi(get("version"))
	if err := checkVersion(desiredOrigin, version); err != nil {
		return Desired{}, err
	}
	d := Desired{
		Reference: get("reference"), Digest: get("digest"), MaxUnavailable: get("maxUnavailable"),
		ControlPlane: splitList(get("controlPlane")), Groups: ParseGroups(get("groups")),
	}
	problems := d.check(desiredOrigin)
	var err error
	if d.DrainTimeout, err = time.ParseDuration(cmp.Or(get("drainTimeout"), defaultDrainTimeout.String())); err != nil || d.DrainTimeout <= 0 {
		problems.Add(problem.Errorf(desiredOrigin, "drainTimeout %q is not a length of time", get("drainTimeout")).WithFix("write it like 10m"))
	}
	if d.Paused, err = strconv.ParseBool(cmp.Or(get("paused"), "false")); err != nil {
		problems.Add(problem.Errorf(desiredOrigin, "paused is %q", get("paused")).WithFix(`write "true" or "false"`))
	}
	known := slices.Sorted(maps.Keys(d.data()))
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if !slices.Contains(known, key) {
			problems.Add(problem.Errorf(desiredOrigin, "unknown key %q", key).WithFix("use one of %s", strings.Join(known, ", ")))
		}
	}
	return d, problems.Err()
}

func (d Desired) check(origin string) problem.List {
	var problems problem.List
	if !referencePattern.MatchString(d.Reference) {
		// It is not quoted, as it may hold a password.
		problems.Add(problem.Errorf(origin, "the rollout's reference is not a repository in a registry").
			WithFix("write it like oci://registry.example.com/k8s/platform-bundle, with no tag or digest"))
	}
	if !digestPattern.MatchString(d.Digest) {
		problems.Add(problem.Errorf(origin, "%q is not a digest", d.Digest).WithFix("write sha256: and 64 hex digits"))
	}
	if d.DrainTimeout < 0 {
		problems.Add(problem.Errorf(origin, "the drain's time limit %s is negative", d.DrainTimeout).WithFix("write it like 10m"))
	}
	names, budgets := slices.Clone(d.ControlPlane), []string{d.MaxUnavailable}
	for _, group := range d.Groups {
		if d.isControlPlane(group.Name) {
			problems.Add(problem.Errorf(origin, "%s is among the groups, but always goes first and one at a time", group.Name).WithFix("leave it out"))
			continue
		}
		names, budgets = append(names, group.Name), append(budgets, group.MaxUnavailable)
	}
	seen := map[string]bool{}
	for _, name := range names {
		if !groupPattern.MatchString(name) {
			problems.Add(problem.Errorf(origin, "%q is not a node group's name", name).WithFix("write the groups like canary,worker=10%%"))
		} else if seen[name] {
			problems.Add(problem.Errorf(origin, "the group %s is named twice", name).WithFix("give it one place in the order"))
		}
		seen[name] = true
	}
	for _, budget := range budgets {
		if budget != "" && !budgetPattern.MatchString(budget) {
			problems.Add(problem.Errorf(origin, "%q is not how many nodes may be unavailable", budget).
				WithFix("give a number from 1, or a share from 1%% to 100%%; to let none go, pause the rollout"))
		}
	}
	return problems
}

func (d Desired) isControlPlane(group string) bool {
	return group == controlPlane || slices.Contains(d.ControlPlane, group)
}

func checkVersion(origin string, version int) error {
	switch {
	case version > formatVersion:
		return problem.BadInputf("%s has version %d, and this Waybill reads up to %d; upgrade Waybill", origin, version, formatVersion)
	case version < 1:
		return problem.BadInputf(`%s has no valid version; it should be "%d"`, origin, formatVersion)
	}
	return nil
}

func splitList(text string) []string {
	var items []string
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
