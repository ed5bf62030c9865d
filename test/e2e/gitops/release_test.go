//go:build e2e

package gitops

import (
	"cmp"
	"fmt"
	"strings"
)

// A component is a small chart. In its texts, $NAME stands for the scenario's name.
type component struct {
	name string
	// namespace is $NAME by default.
	namespace string
	// settings holds more lines of component.yaml.
	settings      string
	objects, crds string
}

// A release has been built into a folder of the scenario's desk.
type release struct {
	version, digest, folder string
	// kubernetes is set only where a scenario runs agents.
	kubernetes string
	components []component
}

// build builds a release, and neither signs nor mirrors it. Each component gets a ConfigMap that holds the version,
// and a host file, without which the nodes would have no desired state.
func (s *scenario) build(version string, components ...component) release {
	s.Helper()
	var entries []string
	for _, c := range components {
		write := func(name, text string) {
			s.Write(version+"/"+c.name+"/"+name, strings.ReplaceAll(text, "$NAME", s.name))
		}
		write("Chart.yaml", "apiVersion: v2\nname: "+c.name+"\nversion: 1.0.0\n")
		write("component.yaml", fmt.Sprintf("apiVersion: waybill.dev/v1\nkind: Component\nnamespace: %s\n"+
			"hostFiles: [{path: /etc/%s.conf, content: %q}]\n%s\n", cmp.Or(c.namespace, s.name), c.name, version, c.settings))
		write("templates/objects.yaml", configMap(c.name+"-version", version)+c.objects)
		if c.crds != "" {
			write("crds/crds.yaml", c.crds)
		}
		entries = append(entries, "{path: ./"+c.name+"}")
	}
	r := s.buildFile(version, "base: none\ncomponents: ["+strings.Join(entries, ", ")+"]\n")
	r.components = components
	return r
}

// buildFile builds a release from what its release file has after the name and the version.
func (s *scenario) buildFile(version, rest string) release {
	s.Helper()
	s.Write(version+"/release.yaml", "apiVersion: waybill.dev/v1\nkind: Release\nname: "+s.name+"\nversion: "+version+"\n"+rest)
	output := s.OK("waybill build " + version + "/release.yaml --images-from oci://$UPSTREAM")
	return release{version: version, digest: strings.Fields(output)[1], folder: "dist/" + s.name + "-" + version}
}

// sign signs a release's folder with the key a, which the cluster trusts, or with b.
func (s *scenario) sign(r release, key string) {
	s.Helper()
	s.OK("waybill sign " + r.folder + " --key " + key + ".key")
}

// mirror copies a release to the cluster's registry. No kubelet pulls its images.
func (s *scenario) mirror(r release) {
	s.Helper()
	s.OK("waybill mirror " + r.folder + " --no-images --to oci://$REGISTRY/k8s")
}

// publish signs and mirrors a release.
func (s *scenario) publish(r release) release {
	s.Helper()
	s.sign(r, "a")
	s.mirror(r)
	return r
}

// file returns what `waybill gitops` prints for a release.
func (s *scenario) file(r release, flags ...string) string {
	s.Helper()
	line := "waybill gitops " + r.folder + " --for " + s.form + " --registry oci://$REGISTRY/k8s --key a.pub " + s.flags
	if !s.rollout {
		line += " --no-rollout"
	}
	return s.OK(line + " " + strings.Join(flags, " "))
}

func configMap(name, value string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {value: %q}\n", name, value)
}

// image is the name of a stand-in image, and so a part of what a pod that runs it has in its spec.
func image(name, tag string) string { return "/" + name + ":" + tag }

// deployment returns a Deployment of one pod, whose container may have more fields.
func deployment(name, tag string, containerFields ...string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 1
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers: [{name: main, image: "images.example.com/team%[2]s", %[3]s}]
`, name, image(name, tag), strings.Join(containerFields, ", "))
}

func claim(name string) string {
	return "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: " + name + "}\n" +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n"
}

// definition returns the CRD of a namespaced kind whose objects may have any fields.
func definition(group, version, kind string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions:
    - {name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, group, version, kind, strings.ToLower(kind)+"s")
}

// ownDefinition returns the CRD of a kind in the scenario's own API group, and customResource an object of that kind.
func ownDefinition(kind string) string { return definition("$NAME.example.com", "v1", kind) }

// customResource returns an object of the kind, named "first".
func customResource(kind string) string {
	return "---\napiVersion: $NAME.example.com/v1\nkind: " + kind + "\nmetadata: {name: first}\nspec: {size: 1}\n"
}

// A component with regionFact among its settings can give a container the field readsRegion.
const (
	regionFact  = "facts: [{name: region, scope: cluster, description: Where the cluster is.}]\n"
	readsRegion = "env: [{name: REGION, valueFrom: {configMapKeyRef: {name: waybill-facts, key: region}}}]"
)
