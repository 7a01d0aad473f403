package preflight

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro/base"
)

// leftoverLinkNames are those of the links that are made by other pod networks and by kube-proxy's IPVS mode. kubeadm reset leaves them, with their rules.
var leftoverLinkNames = []string{"flannel.1", "cni0", "cilium_host", "cilium_vxlan", "vxlan.calico", "weave", "kube-ipvs0"}

// earlierNetwork reports what another cluster's pod network has left in the way of the builtin one.
func (e *examiner) earlierNetwork() {
	if e.cluster.Config.Network.CNI != config.CNIBuiltin {
		return
	}
	for _, file := range e.Vitals.CNIConfigs {
		// containerd takes the first by name.
		if path.Base(file) < path.Base(base.CNIConfigPath) {
			e.refuse("pods would get the network that "+file+" describes", "move that file out of its folder")
		}
	}
	if links := e.earlierLinks(); len(links) > 0 {
		e.advise("an earlier pod network has left the links "+strings.Join(links, ", ")+", and its rules may drop pod traffic",
			"reboot the host, which removes both")
	}
}

func (e *examiner) earlierLinks() []string {
	var found []string
	for _, link := range e.Facts.Links {
		if slices.Contains(leftoverLinkNames, link.Name) {
			found = append(found, link.Name)
		}
	}
	return found
}

// addedRuntimes warns of the runtimes in containerd's main file, which slipway replaces.
func (e *examiner) addedRuntimes() {
	if !e.RunsPods() || e.cluster.EmbedsRuntime {
		return
	}
	for _, name := range e.Facts.ContainerdRuntimes {
		if name != "runc" {
			e.advise(fmt.Sprintf("the runtime %s will be lost, since slipway replaces %s", name, base.ContainerdConfigPath),
				"first move its settings to a .toml file in "+base.ContainerdDropIns)
		}
	}
}
