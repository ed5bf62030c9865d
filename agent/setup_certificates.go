package agent

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/kubeadm"
	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

const (
	kubeadmConfigFile    = kubernetesFolder + "/kubeadm.yaml"
	adminKubeconfig      = "admin.conf"
	superAdminKubeconfig = "super-admin.conf"
)

// A keyPair is a private key and its certificate or public key, by their paths on a host.
// The key is always written first, so a pair is whole if the host has its public half.
type keyPair struct{ key, public string }

func pairNamed(name string) keyPair {
	return keyPair{path.Join(pkiFolder, name+".key"), path.Join(pkiFolder, name+".crt")}
}

// sharedPairs returns the pairs that all control-plane nodes of a cluster have in common.
func sharedPairs() []keyPair {
	return []keyPair{pairNamed("ca"), pairNamed("front-proxy-ca"), pairNamed("etcd/ca"), {accountKeyFile, pkiFolder + "/sa.pub"}}
}

func kubeletPair() keyPair   { return pairNamed("kubelet-client") }
func kubeProxyPair() keyPair { return pairNamed("kube-proxy") }

const kubeProxyUser, kubeletUserPrefix = "system:kube-proxy", "system:node:"

func (a *Agent) writePair(pair keyPair, key, public []byte) error {
	if err := a.hostFile(pair.key).write(key, 0o600); err != nil {
		return err
	}
	return a.hostFile(pair.public).write(public, 0o644)
}

// A workFolder is where kubeadm works. Only its finished files are copied to the host, so a kill leaves no half of a key pair there.
type workFolder struct {
	lock *staging.Lock
	// top is removed at the end, with whatever a killed run has left. This run uses the folder own inside it.
	top, own string
	kubeadm  kubeadm.Program
}

func (a *Agent) lockWorkFolder(ctx context.Context) (*workFolder, error) {
	// Programs can run from /opt even on a host that forbids it in /tmp and /var.
	top, err := a.hostFile("/opt/waybill-setup").location()
	if err != nil {
		return nil, err
	}
	w := &workFolder{top: top}
	if w.lock, err = staging.LockFile(ctx, top, nil); err != nil {
		return nil, err
	}
	err = os.MkdirAll(top, 0o700)
	if err == nil {
		w.own, err = os.MkdirTemp(top, "")
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *workFolder) close() {
	_ = os.RemoveAll(w.top) // The next run tries again, and only root can read it until then.
	w.lock.Unlock()
}

// workPath returns where the folder has its copy of a host's file.
func (w *workFolder) workPath(hostPath string) string { return filepath.Join(w.own, hostPath) }

func (w *workFolder) put(hostPath string, content []byte) error {
	name := w.workPath(hostPath)
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, content, 0o600))
}

// prepareKubeadm gives kubeadm a configuration that points into the folder, and the shared pairs that the host has. It returns its path.
func (w *workFolder) prepareKubeadm(a *Agent, config []byte) (string, error) {
	for _, pair := range sharedPairs() {
		if !a.hostFile(pair.public).exists() {
			continue
		}
		for _, name := range []string{pair.key, pair.public} {
			content, err := a.hostFile(name).read()
			if err := errors.Join(err, w.put(name, content)); err != nil {
				return "", err
			}
		}
	}
	var changed bytes.Buffer
	encoder := yaml.NewEncoder(&changed)
	for decoder := yaml.NewDecoder(bytes.NewReader(config)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return w.workPath(kubeadmConfigFile), w.put(kubeadmConfigFile, changed.Bytes())
		} else if err != nil {
			return "", problem.BadInputf("%s: %w", kubeadmConfigFile, err)
		}
		if top := document.Content[0]; field(top, "kind").Value == "ClusterConfiguration" {
			setField(top, "certificatesDir", w.workPath(pkiFolder))
		}
		if err := encoder.Encode(&document); err != nil {
			return "", err
		}
	}
}

// findKubeadm takes kubeadm out of the release, or else uses the host's, and checks its version.
func (s *setup) findKubeadm(ctx context.Context, target *node.Target) (err error) {
	if target.Has(kubeadm.CarriedPath) {
		s.kubeadm.Path = s.workPath("kubeadm")
		file, err := os.OpenFile(s.kubeadm.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
		if err != nil {
			return err
		}
		if err := errors.Join(target.Copy(ctx, file, kubeadm.CarriedPath), file.Close()); err != nil {
			return err
		}
	} else if s.kubeadm, err = kubeadm.Find(s.Agent.options.Root); err != nil {
		return problem.Refusedf("%w, and the release does not carry it; install the kubeadm of Kubernetes %s", err, s.bundle.Kubernetes)
	}
	if err := s.kubeadm.CheckVersion(ctx, s.bundle.Kubernetes); err != nil {
		return problem.Refusedf("%w", err)
	}
	return nil
}

// makeCertificates has kubeadm make the shared pairs that the host lacks, and all of the host's own certificates and kubeconfigs.
func (s *setup) makeCertificates(ctx context.Context) error {
	s.Agent.options.Logger.Info("Making the certificates of " + s.self().name + " with kubeadm")
	config, err := s.prepareKubeadm(s.Agent, s.kubeadmConfig)
	if err != nil {
		return err
	}
	for _, args := range [][]string{{"certs", "all"}, {"kubeconfig", "all", "--kubeconfig-dir=" + s.workPath(kubernetesFolder)}} {
		if _, err := s.kubeadm.Run(ctx, slices.Concat([]string{"init", "phase"}, args, []string{"--config=" + config})...); err != nil {
			return err
		}
	}
	users := map[keyPair][]string{kubeletPair(): {kubeletUserPrefix + s.self().name, "system:nodes"}, kubeProxyPair(): {kubeProxyUser}}
	for pair, subject := range users {
		if !s.requires(pair.public) {
			continue
		}
		certificate, key, err := s.kubeadm.ClientCertificate(ctx, config, subject[0], subject[1:]...)
		if err := errors.Join(err, s.put(pair.key, key), s.put(pair.public, certificate)); err != nil {
			return err
		}
	}
	return s.installCertificates()
}

// installCertificates copies kubeadm's files to the host. The shared pairs go first, since they are the only ones that a later run keeps.
// Those that the release requires go last, so a host that has them has all.
func (s *setup) installCertificates() error {
	var names, required []string
	for _, pair := range sharedPairs() {
		names = append(names, pair.key, pair.public)
	}
	err := filepath.WalkDir(s.workPath(kubernetesFolder), func(name string, entry fs.DirEntry, err error) error {
		name = strings.TrimPrefix(name, s.own)
		switch {
		case err != nil || entry.IsDir() || slices.Contains(names, name):
		case name == kubeadmConfigFile || entry.Name() == "kubelet.conf": // The release has its own.
		case s.requires(name):
			required = append(required, name)
		default:
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range append(names, required...) {
		content, err := os.ReadFile(s.workPath(name))
		if err != nil {
			return err
		}
		if err := s.hostFile(name).write(content, modeOf(name)); err != nil {
			return err
		}
	}
	return nil
}

// modeOf lets other users read only certificates.
func modeOf(name string) fs.FileMode {
	if path.Ext(name) == ".crt" {
		return 0o644
	}
	return 0o600
}
