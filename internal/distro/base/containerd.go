package base

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
)

// RuntimeEndpoint is containerd's CRI socket.
const RuntimeEndpoint = node.RuntimeEndpoint

// CNIBinDir holds the CNI plugins.
const CNIBinDir = "/opt/cni/bin"

const (
	// ContainerdConfigPath is slipway's to write, all but its root.
	ContainerdConfigPath = "/etc/containerd/config.toml"
	// ContainerdDropIns is a folder of the user's settings.
	ContainerdDropIns = "/etc/containerd/conf.d"
)

const cgroupCheckPath = "/etc/slipway/cgroup-driver.sh"

//go:embed cgroup-driver.sh
var cgroupCheckScript string

// containerd starts, and tells systemd that it is ready, even if the plugin that serves the kubelet has failed to load.
const criCheckScript = `plugins=$("$1" --timeout 5s plugins list)
echo "$plugins" | grep -Eq '^io[.]containerd[.]grpc[.]v1 +cri +.* ok *$' || { echo "containerd does not serve CRI" >&2 && exit 1; }`

// Runtime is all that must run before a kubelet, with the named images beside those that every node needs.
func Runtime(c *distro.Cluster, n *distro.Node, images ...string) ([]node.Service, error) {
	host, hostErr := Host(c, n)
	network, networkErr := Network(c, n)
	services := slices.Concat([]node.Service{host}, network, []node.Service{Containerd(c, n)}, Images(c, n, images...))
	return services, errors.Join(hostErr, networkErr)
}

// BeforePods names those of Runtime's services without which no container can start.
func BeforePods(c *distro.Cluster) []string {
	if c.Offline {
		return []string{distro.RuntimeService, distro.ImagesService}
	}
	return []string{distro.RuntimeService}
}

// Containerd is the container runtime, with runc and the CNI plugins that the network needs.
func Containerd(c *distro.Cluster, n *distro.Node) node.Service {
	plugins := artifact.CNIPlugins()
	if c.Config.Network.CNI == config.CNIBuiltin {
		plugins = []string{"host-local", "loopback", "portmap", "ptp"}
	}
	programs := Programs(c, n, "containerd", "containerd-shim-runc-v2", "ctr", "runc")
	for _, plugin := range plugins {
		programs = append(programs, node.Program{Path: CNIBinDir + "/" + plugin, Ref: c.Versions.Ref("cni/"+plugin, n.Facts.Arch)})
	}
	settings := Daemon("notify", []string{Bin(n, "containerd"), "--config=" + ContainerdConfigPath},
		"Delegate=yes", "KillMode=process", "OOMScoreAdjust=-999", "TasksMax=infinity", "LimitNOFILE=1048576")
	files := append(registryFiles(c), containerdConfig(c, n), node.Text(cgroupCheckPath, Header+cgroupCheckScript))
	if readOnlyUsr(n) {
		// The system's own shim must not be found first.
		settings = append(settings, "Environment=PATH=/opt/bin:/usr/sbin:/usr/bin:/sbin:/bin")
	}
	if c.Config.Proxy != nil {
		files, settings = append(files, ProxyFile(c, "")), append(settings, "EnvironmentFile="+proxyPath)
	}
	disruption := "pods keep running; exec and attach sessions on the node end"
	if n.Facts.CgroupV1 {
		// systemd may have moved a sandbox out of its devices cgroup, and containerd then takes its shim for a leaked one.
		disruption = "with cgroup v1, some of the node's pods may restart; exec and attach sessions on the node end"
	}
	return node.Service{
		Name: distro.RuntimeService, Title: "containerd " + c.Versions.Containerd, Unit: RuntimeUnit,
		After:      []string{HostService},
		Disruption: disruption,
		Programs:   programs,
		Reads:      []string{ContainerdDropIns},
		Pulls:      Pulls(c, n, artifact.PauseImage),
		Check:      []string{"/bin/sh", "-euc", criCheckScript, "check", Bin(n, "ctr")},
		Commands:   [][]string{{"/bin/sh", cgroupCheckPath, strconv.FormatBool(Choices(c.Config).systemdCgroups())}},
		Files:      append(files, Unit{Name: RuntimeUnit, Description: "containerd", After: []string{HostUnit}, Settings: settings}.File()),
	}
}

// containerdConfig covers both layouts: containerd 2 split the CRI plugin in two.
func containerdConfig(c *distro.Cluster, n *distro.Node) node.File {
	pause := c.Versions.Ref("image/pause", n.Facts.Arch).Image()
	version, runtime, images := 3, "io.containerd.cri.v1.runtime", "io.containerd.cri.v1.images"
	head := fmt.Sprintf("[plugins.%q.pinned_images]\nsandbox = %q\n\n[plugins.%q]\n", images, pause, runtime)
	if strings.HasPrefix(c.Versions.Containerd, "1.") {
		version, runtime, images = 2, "io.containerd.grpc.v1.cri", "io.containerd.grpc.v1.cri"
		head = fmt.Sprintf("[plugins.%q]\nsandbox_image = %q\n", runtime, pause)
	}
	// A container may not lower the OOM score of its children, so asking to must not be fatal there.
	oomScore := fmt.Sprintf("restrict_oom_score_adj = %t\n\n", n.Facts.Container)
	registry := fmt.Sprintf("[plugins.%q.registry]\nconfig_path = %q\n", images, registriesDir)
	content := Header + topSection(n, version) + head + oomScore
	content += cniSection(c, runtime) + runcSection(c, n, runtime) + registry
	if logins := registryLogins(c, images); logins != "" {
		return node.Secret(ContainerdConfigPath, content+logins, "containerd's settings, with registry passwords")
	}
	return node.Text(ContainerdConfigPath, content)
}

// topSection keeps the root that the host has, since its images and containers are there.
func topSection(n *distro.Node, version int) string {
	section := fmt.Sprintf("version = %d\n", version)
	if usesDropIns(n) {
		section += fmt.Sprintf("imports = [%q]\n", ContainerdDropIns+"/*.toml")
	}
	if root := n.Facts.ContainerdRoot; root != "" {
		section += fmt.Sprintf("root = %q\n", root)
	}
	return section + "\n"
}

// usesDropIns reports whether the host or its pool has files for containerd to import.
// Other nodes are spared the setting, since with cgroup v1 the restart for it would restart their pods.
func usesDropIns(n *distro.Node) bool {
	isDropIn := func(f config.File) bool { return covers(ContainerdDropIns, f.Path) }
	return n.Facts.ContainerdDropIns || slices.ContainsFunc(n.Pool.Files, isDropIn)
}

// runcSection names the runc to use, and its cgroup driver.
func runcSection(c *distro.Cluster, n *distro.Node, plugin string) string {
	return fmt.Sprintf(`[plugins.%[1]q.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[plugins.%[1]q.containerd.runtimes.runc.options]
BinaryName = %[2]q
SystemdCgroup = %[3]t

`, plugin, Bin(n, "runc"), Choices(c.Config).systemdCgroups())
}

// cniSection tells containerd where the CNI plugins are, since Debian's build looks in /usr/lib/cni.
// From 2.4 on, the key is gone, and the default is CNIBinDir.
func cniSection(c *distro.Cluster, plugin string) string {
	if !artifact.Older(c.Versions.Containerd, "2.4.0") {
		return ""
	}
	return fmt.Sprintf("[plugins.%q.cni]\nbin_dir = %q\n\n", plugin, CNIBinDir)
}

// Pulls returns the named image for a service's Pulls, unless it comes from a bundle.
func Pulls(c *distro.Cluster, n *distro.Node, name string) []artifact.Ref {
	if c.Offline {
		return nil
	}
	return []artifact.Ref{c.Versions.Ref(name, n.Facts.Arch)}
}

// Images imports the named images, and those that every node needs, when the node cannot pull them.
func Images(c *distro.Cluster, n *distro.Node, names ...string) []node.Service {
	if !c.Offline {
		return nil
	}
	if c.Endpoint == distro.NodeBalancer {
		names = append(names, artifact.HAProxyImage)
	}
	images := node.Service{Name: distro.ImagesService, Title: "images from the bundle", After: []string{distro.RuntimeService}}
	// In a container the kubelet collects no images.
	images.PinImages = !n.Facts.Container
	for _, name := range append([]string{artifact.PauseImage, artifact.CoreDNSImage, artifact.BusyboxImage}, names...) {
		images.Images = append(images.Images, c.Versions.Ref(name, n.Facts.Arch))
	}
	for _, ref := range c.AddonImages {
		if ref.Arch == n.Facts.Arch {
			images.Images = append(images.Images, ref)
		}
	}
	return []node.Service{images}
}
