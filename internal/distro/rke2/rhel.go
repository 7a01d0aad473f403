package rke2

import (
	_ "embed"

	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
)

//go:embed selinux.sh
var selinuxScript string

// dnf fills in the major version.
const policyRepository = `[rancher-rke2-common-stable]
name=Rancher RKE2 Common (stable)
baseurl=https://rpm.rancher.io/rke2/stable/common/centos/$releasever/noarch
enabled=1
gpgcheck=1
repo_gpgcheck=0
gpgkey=https://rpm.rancher.io/public.key
`

// holdsFirewalld is true only behind a cloud's firewall. Elsewhere firewalld may be all that guards the host.
func holdsFirewalld(c *distro.Cluster, n *distro.Node) bool {
	return c.HasFirewall && n.Facts.Firewalld
}

// onRHEL is what RKE2 needs there beside base.Host, which keeps NetworkManager off the pod network.
func onRHEL(c *distro.Cluster, n *distro.Node) (services []node.Service) {
	if holdsFirewalld(c, n) {
		services = append(services, base.Hold("firewalld", "firewalld.service"))
	}
	if n.Facts.OS.Family != hostinfo.RHEL {
		return services
	}
	const scriptPath = seedDir + "/selinux.sh"
	policy := node.Service{Name: "selinux", Title: "RKE2's SELinux policy", Commands: [][]string{{"/bin/sh", scriptPath, binary(n)}}, Files: []node.File{
		node.Text("/etc/yum.repos.d/slipway-rke2.repo", base.Header+policyRepository), node.Text(scriptPath, base.Header+selinuxScript),
	}}
	if c.Config.Proxy != nil {
		policy.Files = append(policy.Files, base.ProxyFile(c, "CONTAINERD_"))
	}
	return append(services, base.Hold("nm-cloud-setup", "nm-cloud-setup.timer", "nm-cloud-setup.service"), policy)
}

// relabelling gives the policy's labels to what slipway has written. The runtime's data has them from its folder.
func relabelling(n *distro.Node) []string {
	if n.Facts.OS.Family != hostinfo.RHEL || !n.Facts.SELinux {
		return nil
	}
	return []string{
		base.Exec("ExecStartPre=-", "restorecon", "-i", binary(n), "/etc/systemd/system/"+unitName(n), dataDir, dataDir+"/agent", dataDir+"/server"),
		base.Exec("ExecStartPre=-", "restorecon", "-iR", dataDir+"/server/tls", imagesDir, dataDir+"/agent/etc"),
	}
}
