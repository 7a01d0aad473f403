package base

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
)

// FirewallService opens the host's own firewall to the cluster.
const FirewallService = "firewall"

//go:embed ufw.sh
var ufwScript string

// openings are what a node's firewall must let through.
type openings struct {
	// trusted sources reach every port: a pod network of the user's choice may need any.
	trusted []string
	// public are TCP ports that anyone may reach.
	public []int
	// forwarded is the range whose traffic passes through the node, or "".
	forwarded string
}

// firewall adds to firewalld or ufw, where the host uses one, and leaves the host's own rules alone.
func firewall(c *distro.Cluster, n *distro.Node) []node.Service {
	if !n.Facts.Firewalld && !n.Facts.UFW {
		return nil
	}
	var open openings
	for _, peer := range c.Nodes {
		if peer.Name != n.Name && (n.RunsPods() || peer.Has(config.ControlPlane) || peer.Has(config.Etcd)) {
			open.trusted = append(open.trusted, peer.PrivateAddress)
		}
	}
	slices.Sort(open.trusted)
	if n.RunsPods() {
		open.forwarded = c.Config.Network.Pods.String()
		open.trusted = append(open.trusted, open.forwarded)
	}
	if n.Has(config.ControlPlane) {
		open.public = append([]int{c.Config.Kubernetes.API.Port}, c.JoinPorts...)
	}
	s := node.Service{Name: FirewallService, Title: "firewall rules"}
	if n.Facts.Firewalld {
		s.Files = open.firewalld(n.Facts.Zoned)
		// A firewalld that is enabled but stopped reads the files when it starts.
		s.Commands = [][]string{{"/bin/sh", "-c", "! systemctl is-active --quiet firewalld || firewall-cmd --reload"}}
	}
	if n.Facts.UFW {
		const rulesPath = "/etc/slipway/ufw.rules"
		s.Files = append(s.Files, node.Text(node.UFWScript, Header+ufwScript), node.Text(rulesPath, Header+open.ufw()))
		s.Commands = append(s.Commands, []string{"/bin/sh", node.UFWScript, rulesPath})
	}
	return []node.Service{s}
}

// firewalld admits the peers by a policy, since a zone would take them out of the one in which the user has them.
// Pods do get a zone: firewalld 2.3 skips a policy from ANY to ANY between links that have none.
func (o openings) firewalld(zoned []string) []node.File {
	file := func(name, format string, args ...any) node.File {
		return node.Text("/etc/firewalld/"+name+".xml", "<!-- "+strings.Trim(Header, "# \n")+" -->\n"+fmt.Sprintf(format, args...))
	}
	const policy = "<policy target=%q>\n  <ingress-zone name=\"ANY\"/>\n  <egress-zone name=%q/>\n%s</policy>\n"
	var rules string
	for _, port := range o.public {
		rules += fmt.Sprintf("  <port port=\"%d\" protocol=\"tcp\"/>\n", port)
	}
	for _, source := range o.trusted {
		rules += fmt.Sprintf("  <rule family=\"ipv4\"><source address=%q/><accept/></rule>\n", source)
	}
	files := []node.File{file("policies/slipway-host", policy, "CONTINUE", "HOST", rules)}
	// firewalld refuses its whole configuration if a range is in two zones.
	if o.forwarded != "" && !slices.Contains(zoned, o.forwarded) {
		files = append(files,
			file("zones/slipway", "<zone target=\"ACCEPT\">\n  <source address=%q/>\n  <forward/>\n</zone>\n", o.forwarded),
			file("policies/slipway-pods", policy, "ACCEPT", "slipway", ""))
	}
	return files
}

// ufw words each rule as `ufw show added` does, so that the script can compare them.
func (o openings) ufw() string {
	var b strings.Builder
	for _, port := range o.public {
		fmt.Fprintf(&b, "allow %d/tcp\n", port)
	}
	for _, source := range o.trusted {
		fmt.Fprintf(&b, "allow from %s\n", source)
	}
	if o.forwarded != "" {
		fmt.Fprintf(&b, "route allow from %s\nroute allow to %[1]s\n", o.forwarded)
	}
	return b.String()
}
