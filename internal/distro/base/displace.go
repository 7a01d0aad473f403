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
	return append(first, services...)
}

// suspendEtcd keeps a packaged etcd off the ports of a member that runs as a pod.
func suspendEtcd(n *distro.Node, services []node.Service) []node.Service {
	replaced := slices.ContainsFunc(services, func(s node.Service) bool { return s.Unit == EtcdUnit })
	if replaced || !n.Has(config.Etcd) || !slices.Contains(n.Facts.Units, EtcdUnit) {
		return nil
	}
	const path = unitDir + EtcdUnit + ".d/slipway.conf"
	return []node.Service{{
		Name: "suspend-etcd", Title: "a hold on the host's own etcd",
		Files:    []node.File{node.Text(path, Header+"[Unit]\nConditionPathExists=!"+path+"\n")},
		Commands: [][]string{{"systemctl", "daemon-reload"}, {"systemctl", "stop", EtcdUnit}},
	}}
}
