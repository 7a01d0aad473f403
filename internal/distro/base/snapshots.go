package base

import (
	_ "embed"
	"fmt"
	"strconv"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
	"slipway/internal/pki"
)

//go:embed snapshot.sh
var snapshotScript string

const (
	// SnapshotDir holds an etcd node's scheduled snapshots.
	SnapshotDir  = "/var/lib/slipway/snapshots"
	snapshotUnit = "slipway-snapshot"
	// firstSnapshot keeps a node that restarts more often than the schedule from never taking one.
	firstSnapshot = 5 * time.Minute
)

// SnapshotMark is a text that each scheduled snapshot of the cluster holds.
func SnapshotMark(uid string) string { return "slipway-cluster-" + uid }

// Snapshots is the timer on an etcd node, unless the file turns it off.
func Snapshots(c *distro.Cluster, n *distro.Node) []node.Service {
	settings := c.Config.Snapshots
	if settings.Disabled || !n.Has(config.Etcd) {
		return nil
	}
	script := node.Text("/etc/slipway/snapshot.sh", Header+snapshotScript)
	job := Unit{Name: snapshotUnit + ".service", Description: "Snapshot of etcd", Settings: []string{
		"Type=oneshot", "TimeoutStartSec=1800", "Nice=10",
		Exec("ExecStart=", "/bin/sh", script.Path,
			SnapshotDir, strconv.Itoa(settings.Keep), SnapshotMark(c.UID), c.Versions.Kubernetes, distro.EtcdDataDir+"/member/snap/db",
			Bin(n, "etcdctl"), "--endpoints="+HTTPS("127.0.0.1", distro.EtcdClientPort), "--cacert="+CAPath(pki.EtcdCA),
			"--cert="+PKIDir+"/etcd/server.crt", "--key="+PKIDir+"/etcd/server.key"),
		// etcd has just been seen to run, so copies of its data from before now are out of date.
		Exec("ExecStartPost=", CheckEtcdData(EtcdWAL)...),
	}}
	timer := node.Text("/etc/systemd/system/"+snapshotUnit+".timer", fmt.Sprintf(`%s[Unit]
Description=Snapshots of etcd

[Timer]
OnActiveSec=%.0f
OnUnitActiveSec=%.0f
AccuracySec=1
`, Header, min(settings.Every.Duration, firstSnapshot).Seconds(), settings.Every.Seconds()))
	return []node.Service{{
		Name: "snapshots", Title: "scheduled snapshots", Unit: snapshotUnit + ".timer",
		After: []string{distro.Etcd, "tools"}, Files: []node.File{script, job.File(), timer},
		// Install reloads systemd only for a change of the timer itself.
		Commands: [][]string{{"systemctl", "daemon-reload"}},
	}}
}
