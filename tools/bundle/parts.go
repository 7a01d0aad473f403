package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"slipway/internal/artifact"
)

// parts is an artifact.Source over folders of programs built for this machine.
type parts struct {
	folders []string
	images  string
}

func (parts) HoldsImages() bool { return true }

// Resolve asks the programs themselves, so that the index cannot claim a version that they are not.
func (p parts) Resolve(ctx context.Context, _ artifact.Versions) (artifact.Versions, error) {
	var problems []error
	firstVersion := func(text []byte, err error) string {
		problems = append(problems, err)
		version := regexp.MustCompile(`\d+\.\d+\.\d+`).Find(text)
		if err == nil && version == nil {
			problems = append(problems, fmt.Errorf("no version in %q", text))
		}
		return string(version)
	}
	v := artifact.Versions{
		Kubernetes: firstVersion(p.run(ctx, "kubelet", "--version")),
		Etcd:       firstVersion(p.run(ctx, "etcd", "--version")),
		Containerd: firstVersion(p.run(ctx, "containerd", "--version")),
		Runc:       firstVersion(p.run(ctx, "runc", "--version")),
		CNI:        firstVersion(p.read("cni.version")),
		Crictl:     firstVersion(p.run(ctx, "crictl", "--version")),
		CoreDNS:    firstVersion(p.run(ctx, "coredns", "-version")),
		Busybox:    firstVersion(p.run(ctx, "busybox", "--help")),
		HAProxy:    firstVersion(p.read("haproxy.version")),
	}
	// The pause image is a stand-in, so it takes the tag that this Kubernetes expects.
	return artifact.Defaults(v), errors.Join(problems...)
}

func (p parts) Check(ctx context.Context, ref artifact.Ref) error {
	var err error
	if ref.IsImage() {
		_, err = p.image(ctx, ref)
	} else {
		_, err = p.find(ref.Name)
	}
	return err
}

func (p parts) Fetch(ctx context.Context, ref artifact.Ref) (artifact.File, error) {
	var path string
	var err error
	if ref.IsImage() {
		path, err = p.pack(ctx, ref)
	} else {
		path, err = p.find(ref.Name)
	}
	if err != nil {
		return artifact.File{}, err
	}
	return artifact.Describe(path)
}

func (p parts) find(name string) (string, error) {
	for _, folder := range p.folders {
		path := filepath.Join(folder, name)
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is in none of %v", name, p.folders)
}

func (p parts) read(name string) ([]byte, error) {
	path, err := p.find(name)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func (p parts) run(ctx context.Context, name, flag string) ([]byte, error) {
	path, err := p.find(name)
	if err != nil {
		return nil, err
	}
	output, err := exec.CommandContext(ctx, path, flag).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w: %s", path, flag, err, output)
	}
	return output, nil
}
