package base

import (
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
)

// Component is one upstream program under a systemd unit of the same name.
type Component struct {
	Name, Version, Description string
	// Flags are slipway's, and Extra the user's.
	Flags, Extra config.Args
	Files        []node.File
	Settings     []string
	// Expanded is as for Expand.
	Expanded string
}

// Service completes s with the component's program, files and unit.
func (p Component) Service(c *distro.Cluster, n *distro.Node, s node.Service) node.Service {
	s.Name, s.Title, s.Unit = p.Name, p.Name+" "+p.Version, p.Name+".service"
	s.Programs = Programs(c, n, p.Name)
	argv := Argv(Bin(n, p.Name), p.Flags, p.Extra)
	unit := Unit{Name: s.Unit, Description: p.Description, Settings: Expand(Daemon("exec", argv, p.Settings...), p.Expanded)}
	s.Files = append(p.Files, unit.File())
	return s
}
