package base

import (
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
)

// Bin returns where a program lives on the node.
func Bin(n *distro.Node, name string) string {
	if readOnlyUsr(n) {
		return "/opt/bin/" + name
	}
	return "/usr/local/bin/" + name
}

func readOnlyUsr(n *distro.Node) bool {
	return n.Facts.OS.Family == hostinfo.Flatcar || n.Facts.ReadOnlyLocal
}

// VolumePluginDir is a folder that the kubelet and the controller manager can make, or "" if their default will do.
func VolumePluginDir(n *distro.Node) string {
	if readOnlyUsr(n) {
		return "/opt/libexec/kubernetes/kubelet-plugins/volume/exec"
	}
	return ""
}

// WithVolumePluginDir adds VolumePluginDir to the controller manager's flags.
func WithVolumePluginDir(n *distro.Node, flags config.Args) config.Args {
	if dir := VolumePluginDir(n); dir != "" {
		flags["flex-volume-plugin-dir"] = dir
	}
	return flags
}

// Programs places the named artifacts where Bin says.
func Programs(c *distro.Cluster, n *distro.Node, names ...string) []node.Program {
	var programs []node.Program
	for _, name := range names {
		programs = append(programs, node.Program{Path: Bin(n, name), Ref: c.Versions.Ref(name, n.Facts.Arch)})
	}
	return programs
}

// Tools installs programs that people use on the node and that no unit needs.
func Tools(c *distro.Cluster, n *distro.Node, names ...string) []node.Service {
	if n.RunsPods() && c.Versions.Crictl != "" {
		names = append(names, "crictl")
	}
	if len(names) == 0 {
		return nil
	}
	tools := node.Service{Name: "tools", Title: "command-line tools", Programs: Programs(c, n, names...)}
	if n.RunsPods() {
		tools.Files = []node.File{node.Text("/etc/crictl.yaml", Header+"runtime-endpoint: "+RuntimeEndpoint+"\n")}
	}
	return []node.Service{tools}
}
