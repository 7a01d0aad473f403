package rke2

import (
	_ "embed"
	"io"

	"slipway/internal/distro"
	"slipway/internal/host"
	"slipway/internal/node"
)

//go:embed reset.sh
var resetScript string

const (
	snapshotPath = "/var/lib/slipway/restore.db"
	// afterReset waits for one that is under way, since a script goes on after its connection is lost.
	afterReset = "mkdir -p /var/lib/slipway && exec 9</var/lib/slipway && flock -w 1900 9\n"
)

// EndControllers implements distro.Supervisor. RKE2 writes their manifests again, but may report ready before it does.
func (Distribution) EndControllers(n *distro.Node) host.Cmd {
	return host.Script("end-controllers", `systemctl stop -- "$1"
rm -f -- "$2/kube-controller-manager.yaml" "$2/kube-scheduler.yaml"
`+endPods+"kube-controller-manager kube-scheduler", unitName(n), dataDir+"/agent/pod-manifests")
}

// Renew implements distro.Supervisor. An agent gets new certificates at every start.
func (Distribution) Renew(n *distro.Node) host.Cmd {
	return host.Script("rke2 certificate rotate", `systemctl stop -- "$1"
[ "$2" = agent ] || "$3" certificate rotate >&2`, unitName(n), mode(n), binary(n))
}

// Receive implements distro.Supervisor.
func (Distribution) Receive(snapshot io.Reader, sha256 string) host.Cmd {
	return host.Script("receive-snapshot", afterReset+`umask 077
cat >"$1"
[ "$(sha256sum <"$1")" = "$2  -" ] || { rm -f -- "$1" && echo "the snapshot did not arrive whole" >&2 && exit 1; }`, snapshotPath, sha256).Reading(snapshot)
}

// Clear implements distro.Supervisor. Keys that are newer than the snapshot's would keep a server from starting.
func (Distribution) Clear() host.Cmd {
	return host.Script("clear-server", afterReset+endPods+`kube-controller-manager kube-scheduler kube-apiserver etcd
aside=$1/server/old.$(date -u +%Y%m%dT%H%M%S.%NZ)
for folder in db cred tls; do
	[ -e "$1/server/$folder" ] || continue
	mkdir -p -m 700 -- "$aside"
	mv -T -- "$1/server/$folder" "$aside/$folder"
done
[ ! -e "$aside/db/snapshots" ] || { mkdir -m 700 -- "$1/server/db" && mv -T -- "$aside/db/snapshots" "$1/server/db/snapshots"; }
rm -f -- "$2" "$1"/agent/pod-manifests/etcd.yaml "$1"/agent/pod-manifests/kube-apiserver.yaml`, dataDir, node.DataLink)
}

// Reset implements distro.Supervisor.
func (Distribution) Reset(n *distro.Node) host.Cmd {
	return host.Script("rke2 server --cluster-reset", afterReset+resetScript, binary(n), snapshotPath)
}
