//go:build e2e

package gitops

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/desk"
	"github.com/waybill-dev/waybill/test/internal/fakekubelet"
	"github.com/waybill-dev/waybill/test/internal/tool"
	"github.com/waybill-dev/waybill/test/standin"
)

// A scenario has a desk at which releases are built, and a repository that a cluster syncs.
// Its releases, its namespace and its API group take its name.
type scenario struct {
	*desk.Desk
	*cluster
	name, form string
	// rollout says that the file has waybill-rollout, and flags holds more flags for `waybill gitops`.
	rollout bool
	flags   string
	// head is the repository's digest after the last of its commits.
	head    string
	commits int
	// parent replaces the usual name of the objects that sync the repository.
	parent string
}

func runScenario(t *testing.T, c *cluster, form, name string, run func(*scenario)) {
	s := &scenario{Desk: desk.New(t), cluster: c, name: name, form: form, rollout: !c.options.shared}
	s.Env["UPSTREAM"], s.Env["REGISTRY"] = s.Serve(standin.New(standin.Options{}))+"/upstream", c.registry
	// A cleanup would come too late, since the cluster's programs end before it.
	defer s.dumpAfterFailure()
	run(s)
}

func (s *scenario) parentName() string { return cmp.Or(s.parent, "repository-of-"+s.name) }

// commit replaces the repository's one file. The first commit also creates the parent.
func (s *scenario) commit(file string) {
	s.Helper()
	s.Must(os.WriteFile(filepath.Join(logFolder(s.T), fmt.Sprintf("commit-%d.yaml", s.commits+1)), []byte(file), 0o644))
	url := s.push(fstest.MapFS{"release.yaml": {Data: []byte(file), Mode: 0o644}})
	if s.commits == 1 {
		s.create(s.T, s.engine.parent(s.parentName(), url))
	}
}

// push replaces the repository's files, and notifies only the parent, as a webhook would.
// The repository is an OCI artifact, which both engines sync as they do a branch of a Git repository.
func (s *scenario) push(files fs.FS) (url string) {
	s.Helper()
	s.commits++
	var layer bytes.Buffer
	zipper := gzip.NewWriter(&layer)
	archive := tar.NewWriter(zipper)
	s.Must(errors.Join(archive.AddFS(files), archive.Close(), zipper.Close()))
	artifact, err := mutate.AppendLayers(
		mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON),
		static.NewLayer(layer.Bytes(), types.OCILayer),
	)
	s.Must(err)
	// As in Git, a revert is a new revision.
	artifact = mutate.Annotations(artifact, map[string]string{"commit": strconv.Itoa(s.commits)}).(v1.Image)
	digest, err := artifact.Digest()
	s.Must(err)
	repository := s.registry + "/clusters/" + s.name
	tag, err := name.NewTag(repository + ":latest")
	s.Must(err)
	s.Must(remote.Write(tag, artifact, remote.WithContext(s.Context())))
	s.head = digest.String()
	if s.commits > 1 {
		s.requestReconciliation(s.syncObjects(0)[0])
	}
	return "oci://" + repository
}

// sync commits a release's file, and waits until the cluster runs the release.
func (s *scenario) sync(r release) {
	s.Helper()
	if s.commits == 0 && s.form == "argocd" {
		s.commit(s.file(r, "--first-sync"))
	} else {
		s.commit(s.file(r))
	}
	s.awaitRelease(r)
}

// awaitRelease waits until the cluster has all of a release, and the controllers have been at rest for a moment.
func (s *scenario) awaitRelease(r release) {
	s.Helper()
	s.awaitReleaseWithin(patience(s.T), r)
}

func (s *scenario) awaitReleaseWithin(limit time.Duration, r release) {
	s.Helper()
	const rest = 2 * time.Second
	start := time.Now()
	lastBusy, lastCause := start, errors.New("none")
	s.Must(awaitWithin(limit, "the cluster runs "+r.version, func() error {
		if err := errors.Join(s.missing(r), s.unreadySyncObjects()); err != nil {
			lastBusy, lastCause = time.Now(), err
			return err
		}
		if time.Since(lastBusy) < rest {
			return fmt.Errorf("the controllers have only just come to rest; the last cause was: %w", lastCause)
		}
		return nil
	}))
	s.Logf("the cluster runs %s after %s", r.version, lastBusy.Sub(start).Round(time.Second))
}

// missing says which of a release's components the cluster does not have at its version, and whether the nodes are told otherwise.
func (s *scenario) missing(r release) error {
	var errs []error
	for _, c := range r.components {
		if got := s.value("ConfigMap "+cmp.Or(c.namespace, s.name)+"/"+c.name+"-version", "data.value"); got != r.version {
			errs = append(errs, fmt.Errorf("the component %s is at %q", c.name, got))
		}
	}
	if s.rollout {
		errs = append(errs, s.nodesAreToldToRun(r))
	}
	return errors.Join(errs...)
}

// nodesAreToldToRun returns an error unless waybill-rollout has the digest of a release.
func (s *scenario) nodesAreToldToRun(r release) error {
	if got := s.value(rolloutConfigMap, "data.digest"); got != r.digest {
		return fmt.Errorf("waybill-rollout has the digest %q, which is not that of %s", got, r.version)
	}
	return nil
}

// running selects the pods, in the scenario's namespace, that run an image. An empty tag stands for any.
func (s *scenario) running(name, tag string) fakekubelet.Selector {
	return fakekubelet.Selector{Namespace: s.name, Image: image(name, tag)}
}

// onlyPod returns the one pod that has ever matched.
func (s *scenario) onlyPod(selector fakekubelet.Selector) fakekubelet.Pod {
	s.Helper()
	pods := s.kubelet.Pods(selector)
	if len(pods) != 1 {
		s.Fatalf("%d pods have matched %v, want one", len(pods), selector)
	}
	return pods[0]
}

// awaitLivePods waits until that many pods match and are not gone.
func (s *scenario) awaitLivePods(selector fakekubelet.Selector, want int) {
	s.Helper()
	await(s.T, fmt.Sprintf("%d pods match %v", want, selector), func() error {
		live := slices.DeleteFunc(s.kubelet.Pods(selector), func(pod fakekubelet.Pod) bool { return !pod.Gone.IsZero() })
		if len(live) != want {
			return fmt.Errorf("%d do", len(live))
		}
		return nil
	})
}

// dumpAfterFailure writes the cluster's sync objects, workloads and events beside the logs.
func (s *scenario) dumpAfterFailure() {
	if !s.Failed() {
		return
	}
	if os.Getenv("WAYBILL_E2E_LOGS") == "" {
		s.Log("set WAYBILL_E2E_LOGS to a folder, to keep the controllers' logs and objects")
		return
	}
	var syncKinds []string
	for _, kind := range s.engine.kinds() {
		_, name, _ := strings.Cut(kind, " ")
		syncKinds = append(syncKinds, name)
	}
	dir := logFolder(s.T)
	for file, args := range map[string][]string{
		"sync-objects.yaml": {strings.Join(syncKinds, ","), "--output=yaml"},
		"objects.yaml":      {"deployments,daemonsets,jobs,configmaps,persistentvolumeclaims,nodes", "--output=yaml"},
		"events.txt":        {"events", "--sort-by=.metadata.resourceVersion"},
	} {
		args = append([]string{"get", "--all-namespaces", "--kubeconfig", s.Kubeconfig}, args...)
		s.Must(os.WriteFile(filepath.Join(dir, file), []byte(tool.Run(s.T, "kubernetes-"+apiserver.Newest, "kubectl", args...)), 0o644))
	}
	var timeline strings.Builder
	for _, pod := range s.kubelet.Pods(fakekubelet.Selector{}) {
		fmt.Fprintf(&timeline, "created %s  ready %s  gone %s  %s/%s  %s\n",
			clock(pod.Created), clock(pod.Ready), clock(pod.Gone), pod.Namespace, pod.Name, pod.Spec.Containers[0].Image)
	}
	s.Must(os.WriteFile(filepath.Join(dir, "pods.txt"), []byte(timeline.String()), 0o644))
	s.Log("the logs and objects are in " + dir)
}

func clock(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.Format("15:04:05.000")
}
