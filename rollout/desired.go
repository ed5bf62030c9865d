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
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/internal/versioned"
	"github.com/waybill-dev/waybill/problem"
)

const (
	// namespace holds the ConfigMaps of the desired state and the slot table.
	namespace   = "kube-system"
	desiredName = "waybill-rollout"
	// formatVersion is the version of the desired state, the slot table and the nodes' reports.
	formatVersion       = 1
	controlPlane        = "control-plane"
	defaultBudget       = "1"
	defaultDrainTimeout = 10 * time.Minute
	desiredOrigin       = "ConfigMap " + namespace + "/" + desiredName
)

var (
	digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	groupPattern  = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]*[a-z0-9])?$`)
	budgetPattern = regexp.MustCompile(`^([1-9][0-9]{0,5}|([1-9][0-9]?|100)%)$`)
)

// Desired is the desired state: which release the nodes should run, and in what order and how fast they upgrade.
type Desired struct {
	// Reference is the bundle's repository as the nodes reach it, with no tag or digest, such as
	// oci://registry.example.com/k8s/platform-bundle.
	Reference string `json:"reference"`
	Digest    string `json:"digest"`
	// ControlPlane names the node groups that upgrade first, one node at a time. The group "control-plane" is always one of them.
	ControlPlane []string `json:"controlPlane,omitempty"`
	// Groups upgrade next, one after the other. Groups that are not listed upgrade last, in the order of their names.
	Groups []Group `json:"groups,omitempty"`
	// MaxUnavailable is each group's budget: how many of its nodes may be unavailable at once, such as "3" or "10%". The default is "1".
	MaxUnavailable string `json:"maxUnavailable,omitempty"`
	// DrainTimeout limits each drain. The default is ten minutes.
	DrainTimeout time.Duration `json:"-"`
	// Paused lets nodes download the release, but keeps them from applying it.
	Paused bool `json:"paused"`
	// Allow lists the changes that nodes should accept although they refuse them by default.
	Allow Allow `json:"allow,omitzero"`
	// AwaitAddons, if set, is the release's minor version of Kubernetes, and makes nodes wait for [AddonsConfigMap].
	// Only a control plane that runs an older minor version goes before that.
	AwaitAddons int `json:"awaitAddons,omitempty"`
}

// A Group is a node group in the order of a rollout.
type Group struct {
	Name string `json:"name"`
	// MaxUnavailable, if set, overrides Desired.MaxUnavailable for this group.
	MaxUnavailable string `json:"maxUnavailable,omitempty"`
}

// NewDesired returns the desired state for a release. groups is a list such as "canary,worker=10%", which [Desired.Object] validates.
// If it is empty, the groups come in the release's order.
func NewDesired(reference string, release *bundle.Bundle, groups string) Desired {
	d := Desired{Reference: reference, Digest: release.Digest.String(), Groups: parseGroups(groups)}
	for _, group := range release.NodeGroups {
		if group.Role == controlPlane {
			d.ControlPlane = append(d.ControlPlane, group.Name)
		} else if groups == "" {
			d.Groups = append(d.Groups, Group{Name: group.Name})
		}
	}
	return d
}

func parseGroups(text string) []Group {
	var groups []Group
	for _, item := range splitList(text) {
		name, budget, _ := strings.Cut(item, "=")
		groups = append(groups, Group{Name: strings.TrimSpace(name), MaxUnavailable: strings.TrimSpace(budget)})
	}
	return groups
}

// Object validates d and returns it as a ConfigMap. Agents never write to this ConfigMap, so a GitOps tool can own it.
func (d Desired) Object() (*unstructured.Unstructured, error) {
	if err := d.check("").Err(); err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}
	object.SetNamespace(namespace)
	object.SetName(desiredName)
	annotations := d.Allow.annotations(d.Digest)
	if d.AwaitAddons != 0 {
		annotations[awaitAnnotation] = strconv.Itoa(d.AwaitAddons)
	}
	if len(annotations) > 0 {
		object.SetAnnotations(annotations)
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
	get := func(key string) string { return strings.TrimSpace(stored.Annotations[key]) }
	d.Allow = Allow{
		Downgrade: get(downgradeAnnotation) == d.Digest,
		Alongside: get(alongsideAnnotation) == d.Digest,
		Revert:    get(revertAnnotation) == "true" || gitOpsToolOf(stored) != "",
	}
	d.AwaitAddons, _ = strconv.Atoi(stored.Annotations[awaitAnnotation]) // without a number, nodes do not wait
	return d, nil
}

// parseDesired reads a ConfigMap's data, which people edit by hand.
func parseDesired(data map[string]string) (Desired, error) {
	get := func(key string) string { return strings.TrimSpace(data[key]) }
	if err := checkVersion(data); err != nil {
		return Desired{}, err
	}
	d := Desired{
		Reference: get("reference"), Digest: get("digest"), MaxUnavailable: get("maxUnavailable"),
		ControlPlane: splitList(get("controlPlane")), Groups: parseGroups(get("groups")),
	}
	problems := d.check(desiredOrigin)
	var err error
	d.DrainTimeout, err = time.ParseDuration(cmp.Or(get("drainTimeout"), defaultDrainTimeout.String()))
	if err != nil || d.DrainTimeout <= 0 {
		problems.Add(problem.Errorf(desiredOrigin, "drainTimeout %q is not a positive duration", get("drainTimeout")).
			WithFix("write it like 10m"))
	}
	d.Paused, err = strconv.ParseBool(cmp.Or(get("paused"), "false"))
	if err != nil {
		problems.Add(problem.Errorf(desiredOrigin, "paused is %q, which is not a boolean", get("paused")).
			WithFix(`write "true" or "false"`))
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
	if name, ok := strings.CutPrefix(d.Reference, "oci://"); !ok || !strings.Contains(name, "/") || !artifact.IsPrefix(name) {
		// The message does not quote the reference, which may hold a password.
		problems.Add(problem.Errorf(origin, "the rollout's reference is not a repository in a registry").
			WithFix("write it like oci://registry.example.com/k8s/platform-bundle, with no tag or digest"))
	}
	if !digestPattern.MatchString(d.Digest) {
		problems.Add(problem.Errorf(origin, "%q is not a digest", d.Digest).WithFix("write sha256: and 64 hex digits"))
	}
	if d.DrainTimeout < 0 {
		problems.Add(problem.Errorf(origin, "the drain timeout %s is negative", d.DrainTimeout).WithFix("write it like 10m"))
	}
	names, budgets := slices.Clone(d.ControlPlane), []string{d.MaxUnavailable}
	for _, group := range d.Groups {
		if d.isControlPlane(group.Name) {
			problems.Add(problem.Errorf(origin, "%s is listed in the groups, but it always goes first, one node at a time", group.Name).
				WithFix("leave it out"))
			continue
		}
		names, budgets = append(names, group.Name), append(budgets, group.MaxUnavailable)
	}
	seen := map[string]bool{}
	for _, name := range names {
		if !groupPattern.MatchString(name) {
			problems.Add(problem.Errorf(origin, "%q is not a node group's name", name).WithFix("write the groups like canary,worker=10%%"))
		} else if seen[name] {
			problems.Add(problem.Errorf(origin, "the group %s is named twice", name).WithFix("list it once"))
		}
		seen[name] = true
	}
	for _, budget := range budgets {
		if budget != "" && !budgetPattern.MatchString(budget) {
			problems.Add(problem.Errorf(origin, "%q is not a valid number of unavailable nodes", budget).
				WithFix("give a number from 1, or a percentage from 1%% to 100%%; to stop all nodes, pause the rollout"))
		}
	}
	return problems
}

func (d Desired) isControlPlane(group string) bool {
	return group == controlPlane || slices.Contains(d.ControlPlane, group)
}

func storedFormat() versioned.Format {
	return versioned.Format{Field: "version", Newest: formatVersion, Program: "Waybill"}
}

// checkVersion checks the format version in the data of the desired state's ConfigMap.
func checkVersion(data map[string]string) error {
	version, _ := strconv.Atoi(strings.TrimSpace(data["version"]))
	if version < 1 {
		return problem.BadInputf(`%s has no valid version; it should be "%d"`, desiredOrigin, formatVersion)
	}
	if err := storedFormat().Check(version); err != nil {
		return problem.BadInputf("%s: %w", desiredOrigin, err)
	}
	return nil
}

func splitList(text string) []string {
	var items []string
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if item := strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
