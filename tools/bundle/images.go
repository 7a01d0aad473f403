package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"slipway/internal/artifact"
)

// pack returns the path of ref's archive, writing it unless an earlier run did.
func (p parts) pack(ctx context.Context, ref artifact.Ref) (string, error) {
	path := filepath.Join(p.images, fmt.Sprintf("%s-%s-%s.tar", filepath.Base(ref.Name), ref.Version, ref.Arch))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	image, err := p.image(ctx, ref)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(p.images, 0o755); err != nil {
		return "", err
	}
	// scripts/bundle holds a lock, so a fixed name is safe, and the next run overwrites a leftover.
	partial, err := os.Create(path + ".partial")
	if err != nil {
		return "", err
	}
	if err := errors.Join(artifact.WriteImage(partial, ref, image), partial.Close()); err != nil {
		return "", fmt.Errorf("packing %s: %w", ref, err)
	}
	return path, os.Rename(partial.Name(), path)
}

// image lays out each image as its upstream namesake is, so that the same manifests work with both.
func (p parts) image(ctx context.Context, ref artifact.Ref) (v1.Image, error) {
	config := v1.Config{Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}}
	var layer v1.Layer
	var below []v1.Layer
	var err error
	switch ref.Name {
	case artifact.PauseImage:
		// With -P, catatonit does what pause does: it reaps orphans and waits for a signal.
		config.Entrypoint, config.User = []string{"/pause", "-P"}, "65535:65535"
		layer, err = p.layer(program("pause", "catatonit"))
	case artifact.CoreDNSImage:
		config.Entrypoint, config.User, config.WorkingDir = []string{"/coredns"}, "65532:65532", "/"
		layer, err = p.layer(program("coredns", "coredns"), folder("tmp", 0o1777))
	case artifact.BusyboxImage:
		config.Cmd = []string{"sh"}
		layer, err = p.busyboxLayer(ctx)
	case artifact.HAProxyImage:
		config.Cmd, config.User, config.StopSignal = []string{"haproxy", "-f", "/usr/local/etc/haproxy/haproxy.cfg"}, "haproxy", "SIGUSR1"
		if layer, err = p.archiveLayer("haproxy.tar"); err == nil {
			below = []v1.Layer{layer}
			layer, err = p.layer(link("lib", "usr/lib"), link("lib64", "usr/lib"), folder("tmp", 0o1777), folder("etc", 0o755),
				text("etc/passwd", "root:x:0:0::/:\nhaproxy:x:99:99::/:\n"), text("etc/group", "root:x:0:\nhaproxy:x:99:\n"))
		}
	case artifact.NodeImage:
		layer, err = p.archiveLayer("node.tar")
	case artifact.EtcdImage, artifact.APIServerImage, artifact.ControllerManagerImage, artifact.SchedulerImage, artifact.ProxyImage:
		// These builds need a C library, and kube-proxy needs nft and conntrack.
		if layer, err = p.archiveLayer("netfilter.tar"); err == nil {
			name := filepath.Base(ref.Name)
			below = []v1.Layer{layer}
			layer, err = p.layer(link("lib", "usr/lib"), link("lib64", "usr/lib64"), folder("tmp", 0o1777), program("usr/local/bin/"+name, name))
		}
	default:
		err = errors.New("no recipe")
	}
	if err != nil {
		return nil, fmt.Errorf("packing %s: %w", ref, err)
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: ref.Arch, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, append(below, layer)...)
}

func (p parts) busyboxLayer(ctx context.Context) (v1.Layer, error) {
	applets, err := p.run(ctx, "busybox", "--list")
	if err != nil {
		return nil, err
	}
	members := []member{
		folder("bin", 0o755), folder("etc", 0o755), folder("root", 0o700), folder("tmp", 0o1777),
		text("etc/passwd", "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n"),
		text("etc/group", "root:x:0:\nnogroup:x:65534:\n"),
		program("bin/busybox", "busybox"),
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			members = append(members, link("bin/"+applet, "busybox"))
		}
	}
	return p.layer(members...)
}

func (p parts) archiveLayer(name string) (v1.Layer, error) {
	root, err := p.find(name)
	if err != nil {
		return nil, err
	}
	return tarball.LayerFromFile(root, tarball.WithCompressedCaching)
}
