package base

import (
	_ "embed"

	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
)

//go:embed locksmith.sh
var locksmithScript string

// holdLocksmith keeps Flatcar from rebooting after an update. update.conf has the host's own settings too, so a unit
// adds one line to it, and takes that out again when the service is retired.
func holdLocksmith(c *distro.Cluster, n *distro.Node) []node.Service {
	if !c.Config.Updates.RebootsPaused || n.Facts.OS.Family != hostinfo.Flatcar {
		return nil
	}
	const unit, script, settings = "slipway-reboots-paused.service", "/etc/slipway/locksmith.sh", "/etc/flatcar/update.conf"
	lines := Once(Exec("ExecStart=", "/bin/sh", script, "hold", settings), Exec("ExecStop=", "/bin/sh", script, "release", settings))
	return []node.Service{{
		Name: "reboots-paused", Title: "a hold on locksmith's reboots", Unit: unit,
		Files: []node.File{node.Text(script, Header+locksmithScript), Unit{Name: unit, Description: "Hold back locksmith's reboots", Settings: lines}.File()},
	}}
}
