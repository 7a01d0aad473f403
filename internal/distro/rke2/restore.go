package rke2

import (
	_ "embed"
	"fmt"

	"slipway/internal/distro"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/plan"
)

//go:embed reset.sh
var resetScript string

const (
	snapshotPath = "/var/lib/slipway/restore.db"
	// afterReset waits for a reset that is under way, since a script goes on after its connection is lost.
	afterReset = "mkdir -p /var/lib/slipway && exec 9</var/lib/slipway && flock -w 1900 9\n"
)

const receiveScript = afterReset + `umask 077
cat >"$1"
[ "$(sha256sum <"$1")" = "$2  -" ] || { rm -f -- "$1" && echo "the snapshot did not arrive whole" >&2 && exit 1; }`

// Restore implements distro.Distribution.
func (Distribution) Restore() distro.RestoreProcedures { return clusterReset{} }

// clusterReset restores the snapshot on the first etcd member, with --cluster-reset. The other servers then join that one.
type clusterReset struct{}

func (clusterReset) Prepare(_ *distro.Cluster, n *distro.Node, snapshot distro.Snapshot) *distro.Procedure {
	if !bootstraps(n) {
		return nil
	}
	return &distro.Procedure{
		Summary: "send the snapshot",
		Change: plan.Change{
			Action: plan.Create, Subject: "copy of the data", Detail: fmt.Sprintf("from a snapshot of %d bytes", snapshot.Size),
		},
		Receive: new(host.Script("receive-snapshot", receiveScript, snapshotPath, snapshot.SHA256)),
	}
}

// ReplaceData clears every server, with or without etcd, since each holds keys that came from the old data.
func (clusterReset) ReplaceData(_ *distro.Cluster, n *distro.Node, _ distro.Snapshot) *distro.Procedure {
	if !isServer(n) {
		return nil
	}
	return &distro.Procedure{
		Summary:    "stop the server and set its data aside",
		Change:     plan.Change{Action: plan.Update, Subject: dataDir, Detail: "any old data stays there, under another name"},
		Disruption: distro.DataLoss,
		Stop:       distro.Kubelet,
		Commands:   []host.Cmd{clearServer()},
	}
}

// BeforeStart makes the first member's data from the snapshot, which takes the program and its settings.
func (clusterReset) BeforeStart(n *distro.Node, s *node.Service) *distro.Hook {
	if !isSupervisor(s) || !bootstraps(n) {
		return nil
	}
	return &distro.Hook{
		Change:  plan.Change{Action: plan.Create, Subject: "etcd's data", Detail: "from the snapshot"},
		Command: host.Script("rke2 server --cluster-reset", afterReset+resetScript, binary(n), snapshotPath),
	}
}

func (clusterReset) DataFile() string { return dataDir + "/server/db/etcd/member/snap/db" }
