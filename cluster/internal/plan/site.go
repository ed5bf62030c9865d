package plan

import (
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

// A Site changes objects so that their pods pull from a site's own registry.
type Site struct {
	// Prefix is empty, or ends in a slash.
	Prefix      string
	PullSecrets []string

	// repositories maps each reference that moves to its old and new repository.
	repositories map[string]Move
	replacer     *strings.Replacer
	// fields holds what the replacer would miss, by the object's ID without its namespace.
	fields map[ID][]bundle.ImageField
}

// A Move is an image's repository in the bundle, and at the site.
type Move struct{ From, To string }

// An Edit is one change that Site.Adapt made.
type Edit struct {
	// Path is a JSON pointer.
	Path string
	// Old is nil where the edit adds to the object.
	Old, New any
	// Move is set where the field is a container's image, and so one that kustomize can move by name.
	Move *Move
}

var prefixPattern = regexp.MustCompile(`^([a-zA-Z0-9][a-zA-Z0-9.-]*)(:[0-9]+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*$`)

// CleanPrefix returns HOST/PATH from a prefix that may have oci:// before it and a slash after it.
func CleanPrefix(flag, prefix string) (string, error) {
	clean := strings.TrimRight(strings.TrimPrefix(prefix, "oci://"), "/")
	m := prefixPattern.FindStringSubmatch(clean)
	if m == nil || (!strings.Contains(m[1], ".") && m[2] == "" && m[1] != "localhost") {
		// The text is not quoted, since it may hold a password.
		return "", problem.BadInputf("%s wants a registry's host and a lower-case path, with no tag or digest, such as oci://registry.example.com:5000/k8s", flag)
	}
	return clean, nil
}

// NewSite returns the site that a bundle was mirrored to under prefix. With no prefix, images stay as they are.
func NewSite(b *bundle.Bundle, prefix string, pullSecrets []string) (*Site, error) {
	site := &Site{PullSecrets: pullSecrets, repositories: map[string]Move{}, fields: map[ID][]bundle.ImageField{}}
	for _, name := range pullSecrets {
		if validation.IsDNS1123Subdomain(name) != nil {
			return nil, problem.BadInputf("--image-pull-secret: %.60q is not a Secret's name", name)
		}
	}
	var pairs []string
	if prefix != "" {
		clean, err := CleanPrefix("--image-prefix", prefix)
		if err != nil {
			return nil, err
		}
		site.Prefix = clean + "/"
		for _, image := range b.Images {
			from, _, _ := strings.Cut(image.Reference, "@")
			if tag := image.Tag(); tag != "" {
				from = strings.TrimSuffix(from, ":"+tag)
			}
			if to := site.Prefix + image.Path; to != from {
				site.repositories[image.Reference] = Move{from, to}
				pairs = append(pairs, image.Reference, to+image.Reference[len(from):])
			}
		}
		for _, f := range b.ImageFields {
			id := ID{Group: f.Group, Kind: f.Kind, Name: f.Name}
			site.fields[id] = append(site.fields[id], f)
		}
	}
	// Every reference ends in its digest, so none is the start of another.
	site.replacer = strings.NewReplacer(pairs...)
	return site, nil
}

// Adapt changes an object in place, and returns what it changed.
func (s *Site) Adapt(o *unstructured.Unstructured) []Edit {
	id := IDOf(o)
	w := walk{Site: s, isPod: id.Kind == "Pod", own: map[string][]bundle.ImageField{}}
	for _, f := range s.fields[ID{Group: id.Group, Kind: id.Kind, Name: id.Name}] {
		// The server may scope a kind otherwise than the build did.
		if f.Namespace == id.Namespace || f.Namespace == "" || id.Namespace == "" {
			w.own[f.Pointer] = append(w.own[f.Pointer], f)
		}
	}
	if len(w.own) == 0 && (id.IsCRD() || (len(s.repositories) == 0 && len(s.PullSecrets) == 0)) {
		return nil
	}
	w.visit(o.Object, "", id.IsCRD())
	return w.edits
}

// AdaptSecret moves the images in a Secret that was made at the site, which holds all its keys as data.
func (s *Site) AdaptSecret(secret *corev1.Secret) {
	for key, value := range secret.Data {
		fields := slices.DeleteFunc(slices.Clone(s.fields[ID{Kind: "Secret", Name: secret.Name}]), func(f bundle.ImageField) bool {
			return f.Namespace != secret.Namespace || (f.Pointer != "/data/"+key && f.Pointer != "/stringData/"+key)
		})
		secret.Data[key] = []byte(bundle.ReplaceImageFields(string(value), fields, s.replacer.Replace, s.underPrefix))
	}
}

func (s *Site) underPrefix(f bundle.ImageField) string {
	return strings.TrimSuffix(s.Prefix+f.Path, "/")
}

type walk struct {
	*Site
	isPod bool
	// own holds the object's image fields, by pointer.
	own   map[string][]bundle.ImageField
	edits []Edit
}

var (
	pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")
	imageField     = regexp.MustCompile(`/(containers|initContainers)/\d+/image$`)
	templateField  = regexp.MustCompile(`[tT]emplate/spec$`)
)

// visit returns what should stand at path. In metadata and in CRDs, it changes only the fields that the bundle lists.
func (w *walk) visit(value any, path string, onlyListed bool) any {
	switch value := value.(type) {
	case string:
		return w.visitText(value, path, onlyListed)
	case []any:
		for i, item := range value {
			value[i] = w.visit(item, path+"/"+strconv.Itoa(i), onlyListed)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			_, isMap := value[key].(map[string]any)
			value[key] = w.visit(value[key], path+"/"+pointerEscaper.Replace(key), onlyListed || (key == "metadata" && isMap))
		}
		if !onlyListed && value["containers"] != nil && (templateField.MatchString(path) || (w.isPod && path == "/spec")) {
			w.addPullSecrets(value, path)
		}
	}
	return value
}

func (w *walk) visitText(text, path string, onlyListed bool) string {
	replaced := w.move(text, w.own[path], onlyListed)
	if replaced != text {
		edit := Edit{Path: path, Old: text, New: replaced}
		if move, ok := w.repositories[text]; ok && imageField.MatchString(path) {
			edit.Move = &move
		}
		w.edits = append(w.edits, edit)
	}
	return replaced
}

// move returns a field's text with its images under the site's prefix.
func (w *walk) move(text string, fields []bundle.ImageField, onlyListed bool) string {
	same := func(text string) string { return text }
	switch {
	case len(fields) > 0 && fields[0].Base64:
		decoded, err := base64.StdEncoding.DecodeString(text)
		if moved := bundle.ReplaceImageFields(string(decoded), fields, same, w.underPrefix); err == nil && moved != string(decoded) {
			return base64.StdEncoding.EncodeToString([]byte(moved))
		}
		return text
	case onlyListed:
		return bundle.ReplaceImageFields(text, fields, same, w.underPrefix)
	}
	return bundle.ReplaceImageFields(text, fields, w.replacer.Replace, w.underPrefix)
}

func (w *walk) addPullSecrets(pod map[string]any, path string) {
	const field = "imagePullSecrets"
	own, _ := pod[field].([]any)
	all := slices.Clone(own)
	for _, name := range w.PullSecrets {
		if !slices.ContainsFunc(all, func(item any) bool { secret, _ := item.(map[string]any); return secret["name"] == name }) {
			all = append(all, map[string]any{"name": name})
		}
	}
	if len(all) > len(own) {
		w.edits = append(w.edits, Edit{Path: path + "/" + field, Old: pod[field], New: all})
		pod[field] = all
	}
}

// SortMoves sorts moves and drops repeats.
func SortMoves(moves []Move) []Move {
	slices.SortFunc(moves, func(a, b Move) int { return cmp.Compare(a.From, b.From) })
	return slices.Compact(moves)
}
