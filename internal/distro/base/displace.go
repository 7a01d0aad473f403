package base

import (
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
)

const (
	// EtcdUnit is also what the systems' own etcd packages call theirs.
	EtcdUnit = "etcd.service"
	unitDir  = "/etc/systemd/system/"
)

// onHost fits a distribution's services to what the host already has.
func onHost(c *distro.Cluster, n *distro.Node, services []node.Service) []node.Service {
	first := slices.Concat(firewall(c, n), suspendEtcd(n, services))
	for i := range services {
		s := &services[i]
		for _, earlier := range first {
			s.After = append(s.After, earlier.Name)
		}
		// A unit in /etc hides a package's unit but not its drop-ins. Only a file of the same name hides those.
		for _, dropIn := range n.Facts.DropIns {
			if s.Unit != "" && strings.HasPrefix(dropIn, s.Unit+".d/") {
				s.Files = append(s.Files, node.Text(unitDir+dropIn, Header+"# It hides a package's file of the same name.\n"))
			}
		}
	}
	return slices.Concat(first, services, holdLocksmith(c, n))
}

// suspendEtcd keeps a packaged etcd off the ports of a member that runs as a pod.
func suspendEtcd(n *distro.Node, services []node.Service) []node.Service {
	replaced := slices.ContainsFunc(services, func(s node.Service) bool { return s.Unit == EtcdUnit })
	if replaced || !n.Has(config.Etcd) || !slices.Contains(n.Facts.Units, EtcdUnit) {
		return nil
	}
	return []node.Service{Hold("etcd", EtcdUnit)}
}

// Hold keeps units of the host's own from running while it is a node. The host need not have them.
func Hold(name string, units ...string) node.Service {
	s := node.Service{Name: "suspend-" + name, Title: "a hold on the host's own " + name, Commands: [][]string{{"systemctl", "daemon-reload"}}}
	for _, unit := range units {
		path := unitDir + unit + ".d/slipway.conf"
		s.Files = append(s.Files, node.Text(path, Header+"[Unit]\nConditionPathExists=!"+path+"\n"))
		s.Commands = append(s.Commands, []string{"/bin/sh", "-c", `systemctl stop -- "$0" || ! systemctl is-active --quiet -- "$0"`, unit})
	}
	return s
}
