package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// A build holds the programs for one platform.
type build struct {
	os, arch string
	// folder holds the programs, and nothing else.
	folder string
	// version and time are those of the commit, as Go stamped them into the programs.
	version string
	time    time.Time
}

func compile(platform, work string) (*build, error) {
	system, arch, ok := strings.Cut(platform, "/")
	if !ok {
		return nil, fmt.Errorf("%q is not a platform; write it as linux/amd64", platform)
	}
	b := &build{os: system, arch: arch, folder: filepath.Join(work, system+"_"+arch)}
	programs := "./cmd/waybill"
	if b.os == "linux" {
		programs = "./cmd/..."
	}
	// The user's own settings, in the environment or from `go env -w`, would change the bytes.
	env := []string{
		"GOOS=" + b.os, "GOARCH=" + b.arch, "CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOWORK=off",
	}
	if err := goCommand(env, "build", "-trimpath", "-buildvcs=true", "-ldflags=-s -w", "-o", b.folder+"/", programs); err != nil {
		return nil, err
	}
	return b, b.readStamp()
}

func (b *build) readStamp() error {
	name := filepath.Join(b.folder, "waybill")
	if b.os == "windows" {
		name += ".exe"
	}
	info, err := buildinfo.ReadFile(name)
	if err != nil {
		return err
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			b.version = strings.TrimPrefix(info.Main.Version, "v")
			b.time, err = time.Parse(time.RFC3339, setting.Value)
			return err
		}
	}
	return fmt.Errorf("the version comes from git, and %s got none; run this in a clone", filepath.Base(name))
}

// pack adds the platform's files to those of the release.
func (b *build) pack(files map[string][]byte) (err error) {
	suffix := fmt.Sprintf("_%s_%s_%s", b.version, b.os, b.arch)
	if b.os == "windows" {
		files["waybill"+suffix+".zip"], err = b.zip()
		return err
	}
	files["waybill"+suffix+".tar.gz"], err = b.tar()
	if err != nil || b.os != "linux" {
		return err
	}
	// User data downloads the agent's binary by itself.
	files["waybill-node"+suffix], err = os.ReadFile(filepath.Join(b.folder, "waybill-node"))
	if err != nil {
		return err
	}
	for _, format := range []string{"deb", "rpm"} {
		files["waybill-node"+suffix+"."+format], err = b.agentPackage(format)
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *build) agentPackage(format string) ([]byte, error) {
	target := b.folder + "." + format
	env := []string{"FOLDER=" + b.folder, "ARCH=" + b.arch, "VERSION=" + b.version, fmt.Sprint("SOURCE_DATE_EPOCH=", b.time.Unix())}
	err := goCommand(env, "tool", "-modfile=packaging/tools.mod", "nfpm", "package", "--config=packaging/nfpm.yaml", "--target="+target)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(target)
}

func goCommand(env []string, args ...string) error {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// eachProgram writes each program, in the order of their names, to what start returns for it.
func (b *build) eachProgram(start func(name string, size int) (io.Writer, error)) error {
	entries, err := os.ReadDir(b.folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(b.folder, entry.Name()))
		if err != nil {
			return err
		}
		w, err := start(entry.Name(), len(content))
		if err != nil {
			return err
		}
		if _, err := w.Write(content); err != nil {
			return err
		}
	}
	return nil
}

func (b *build) tar() ([]byte, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	err := b.eachProgram(func(name string, size int) (io.Writer, error) {
		return archive, archive.WriteHeader(&tar.Header{Name: name, Size: int64(size), Mode: 0o755, ModTime: b.time})
	})
	err = errors.Join(err, archive.Close(), zipped.Close())
	return out.Bytes(), err
}

func (b *build) zip() ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	err := b.eachProgram(func(name string, _ int) (io.Writer, error) {
		return archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: b.time})
	})
	err = errors.Join(err, archive.Close())
	return out.Bytes(), err
}
