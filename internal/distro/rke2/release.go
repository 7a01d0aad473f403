package rke2

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
)

const (
	program   = "rke2"
	imagesDir = dataDir + "/agent/images"
)

func edition() *artifact.Edition {
	return &artifact.Edition{
		Program:  program,
		Known:    []string{"1.33.13+rke2r2", "1.34.10+rke2r1", "1.35.7+rke2r1", "1.36.3+rke2r1", "1.37.2+rke2r1"},
		Channels: "https://update.rke2.io/v1-release/channels", Newest: newest, Origin: origin,
	}
}

func newest(channels, minor string) string {
	var list struct {
		Data []struct{ ID, Latest string }
	}
	_ = json.Unmarshal([]byte(channels), &list) // what is no list names no release
	for _, channel := range list.Data {
		if channel.ID == "v"+minor {
			return strings.TrimPrefix(channel.Latest, "v")
		}
	}
	return ""
}

// origin knows the program, and archives of images such as rke2-images-core.
func origin(ref artifact.Ref) (url, member, checksums string) {
	assets := "https://github.com/rancher/rke2/releases/download/v" + strings.ReplaceAll(ref.Version, "+", "%2B") + "/"
	url, checksums = assets+ref.Name+".linux-"+ref.Arch, assets+"sha256sum-"+ref.Arch+".txt"
	if ref.Name == program {
		return url + ".tar.gz", "bin/" + program, checksums
	}
	return url + ".tar.zst", "", checksums
}

// binary is where RKE2's own installer would put it.
func binary(n *distro.Node) string {
	return strings.Replace(base.Bin(n, program), "/opt/bin/", "/opt/rke2/bin/", 1)
}

// CheckVersions implements distro.Distribution. A release fixes the versions of all its components, so none can clash.
func (Distribution) CheckVersions(*config.Cluster, artifact.Versions) error { return nil }

// Artifacts implements distro.Distribution.
func (Distribution) Artifacts(c *distro.Cluster) []string { return append(archives(c), program) }

// archives names the sets of images that the nodes need.
func archives(c *distro.Cluster) []string {
	names := []string{"rke2-images-core"}
	if cni := c.Config.Network.CNI; cni != config.CNINone {
		names = append(names, "rke2-images-"+cni)
	}
	return append(names, ingressArchives(c)...)
}

// images puts archives where RKE2 imports them, at once and at each start. No name has a version, so an upgrade leaves none behind.
func images(c *distro.Cluster, n *distro.Node) []node.Service {
	if !c.Offline {
		return nil
	}
	s := node.Service{Name: distro.ImagesService, Title: "images from the bundle"}
	for _, name := range archives(c) {
		s.Programs = append(s.Programs, node.Program{Path: imagesDir + "/" + name + ".tar.zst", Ref: c.Versions.Ref(name, n.Facts.Arch)})
	}
	// A worker that joins by itself has no way to get these.
	if n.Name == "" {
		return []node.Service{s}
	}
	for _, ref := range append([]artifact.Ref{c.Versions.Ref(artifact.BusyboxImage, n.Facts.Arch)}, c.AddonImages...) {
		path := fmt.Sprintf("%s/slipway-%.6x.tar", imagesDir, sha256.Sum256([]byte(ref.Image())))
		if ref.Arch == n.Facts.Arch && !slices.Contains(s.Paths(), path) {
			s.Programs = append(s.Programs, node.Program{Path: path, Ref: ref})
		}
	}
	return []node.Service{s}
}
