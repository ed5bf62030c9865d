package desired

import (
	"bytes"
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node/internal/state"
)

// This file finds out what a release runs by reading its units, static pods and kubeconfigs.
// It relies on the names of programs, never on those of components, services or files, so that a user's component gets the same checks.

const (
	// apiServerProgram is the name that Kubernetes gives to the API server's binary and image.
	apiServerProgram = "kube-apiserver"
	// defaultClusterCA is where kubeadm puts the cluster's certificate authority.
	defaultClusterCA = "/etc/kubernetes/pki/ca.crt"
)

// Bundle format 1 gives these two facts a meaning by their names.
const (
	// addressFact defaults to the address of the default route.
	addressFact = "node_ip"
	// apiServerFact holds the API server's URL, even in a group that has no kubeconfig for it.
	apiServerFact = "api_server"
)

// An APIServer is the endpoint whose version limits that of a node.
type APIServer struct {
	// Fact names the fact that gives the endpoint.
	Fact        string
	URL, CAFile string
}

// FindAPIServer returns the API server that a new generation's kubeconfigs reach through one of the group's URL facts.
// The URL is empty if there is none, or if the host runs an API server itself, since that one is upgraded together with the node.
func FindAPIServer(group bundle.NodeGroup, generation state.Generation, contents Contents) APIServer {
	if runsAPIServer(generation, contents) {
		return APIServer{}
	}
	var found APIServer
	for _, fact := range generation.Facts {
		if fact.Name == apiServerFact && fact.Value != "" {
			return APIServer{Fact: fact.Name, URL: fact.Value, CAFile: defaultClusterCA}
		}
		isURL := slices.ContainsFunc(group.Facts, func(f bundle.Fact) bool { return f.Name == fact.Name && f.Type == "url" })
		if !isURL || fact.Value == "" {
			continue
		}
		for _, file := range generation.Files {
			found = cmp.Or(found, kubeconfigServer(contents[file.Digest], fact))
		}
	}
	return found
}

// kubeconfigServer returns the cluster in a kubeconfig whose server is on the host that a fact names. Any other file has none.
func kubeconfigServer(content []byte, fact state.Fact) APIServer {
	var config struct {
		Kind     string
		Clusters []struct {
			Cluster struct {
				Server string
				CAFile string `yaml:"certificate-authority"`
			}
		}
	}
	endpoint, err := url.Parse(fact.Value)
	if err != nil || yaml.Unmarshal(content, &config) != nil || config.Kind != "Config" {
		return APIServer{}
	}
	for _, entry := range config.Clusters {
		server, err := url.Parse(entry.Cluster.Server)
		if err == nil && server.Hostname() == endpoint.Hostname() {
			return APIServer{Fact: fact.Name, URL: entry.Cluster.Server, CAFile: cmp.Or(entry.Cluster.CAFile, defaultClusterCA)}
		}
	}
	return APIServer{}
}

func runsAPIServer(generation state.Generation, contents Contents) bool {
	return slices.ContainsFunc(generation.Files, func(file state.File) bool {
		if slices.ContainsFunc(generation.Services, func(s bundle.Service) bool { return s.Manifest == file.Path }) {
			return podRuns(contents[file.Digest], apiServerProgram)
		}
		return isUnitFile(file.Path) && UnitRuns(contents[file.Digest], apiServerProgram)
	})
}

// podRuns reports whether a static pod's name, or the image or command of one of its containers, is that of the program.
func podRuns(manifest []byte, program string) bool {
	var pod struct {
		Metadata struct{ Name string }
		Spec     struct {
			Containers []struct {
				Image   string
				Command []string
			}
		}
	}
	_ = yaml.Unmarshal(manifest, &pod) // A manifest that does not parse runs nothing.
	words := []string{pod.Metadata.Name}
	for _, container := range pod.Spec.Containers {
		words = append(append(words, container.Image), container.Command...)
	}
	return namesProgram(words, program)
}

// UnitRuns reports whether a command of a unit or a drop-in runs the program, as a binary or from an image of that name.
func UnitRuns(text []byte, program string) bool {
	for line := range strings.Lines(strings.ReplaceAll(string(text), "\\\n", " ")) {
		key, command, _ := strings.Cut(strings.TrimSpace(line), "=")
		if strings.HasPrefix(key, "Exec") && namesProgram(strings.Fields(command), program) {
			return true
		}
	}
	return false
}

// namesProgram reports whether a word is the program's name, its path in a bin folder, or a pinned image of that name.
// A path such as /var/lib/kubelet does not count.
func namesProgram(words []string, program string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		word, _, isImage := strings.Cut(strings.Trim(word, `"'-+!@;`), "@sha256:")
		folder, name := path.Split(word)
		if isImage {
			name, _, _ = strings.Cut(name, ":")
		}
		return name == program && (isImage || folder == "" || strings.HasSuffix(folder, "bin/"))
	})
}

func isUnitFile(name string) bool { return strings.HasPrefix(name, hostpath.UnitFolder+"/") }

// ImageUsers reports which container runtimes need an image on a host of the group.
//
// Podman needs an image that its own configuration names, or a unit that runs podman. Containerd needs one that any other
// file or a Kubernetes object names, and one that nothing names. Neither needs an image that only supplies a file.
func ImageUsers(b *bundle.Bundle, group bundle.NodeGroup, image bundle.Image) (containerd, podman bool) {
	reference, suppliesFile := []byte(image.Reference), false
	for _, file := range group.Files {
		content := b.File(bundle.HostFileName(group.Name, file.Path))
		switch {
		case file.FromImage != nil:
			suppliesFile = suppliesFile || file.FromImage.Image == image.Reference
		case !bytes.Contains(content, reference):
		case strings.HasPrefix(file.Path, podmanFolder+"/"), isUnitFile(file.Path) && UnitRuns(content, "podman"):
			podman = true
		default:
			containerd = true
		}
	}
	if containerd || (!podman && !suppliesFile) {
		return true, podman
	}
	for name, content := range b.Files() {
		if strings.HasPrefix(name, "manifests/") && bytes.Contains(content, reference) {
			return true, podman
		}
	}
	return false, podman
}
