package rke2

import (
	"slipway/internal/distro"
	"slipway/internal/host"
	"slipway/internal/node"
)

// Etcd implements distro.Distribution.
func (Distribution) Etcd() distro.EtcdProcedures { return embeddedEtcd{} }

// embeddedEtcd is the etcd that RKE2's servers run and join by themselves.
type embeddedEtcd struct{}

func (embeddedEtcd) JoinsItself() bool                  { return true }
func (embeddedEtcd) SharesRelease() bool                { return true }
func (embeddedEtcd) SetDataAside(*distro.Node) host.Cmd { return clearServer() }

func (embeddedEtcd) Snapshots(n *distro.Node) node.SnapshotSchedule {
	return node.SnapshotSchedule{Prefix: dataDir + "/server/db/snapshots/etcd-snapshot-", Unit: unitName(n)}
}

// clearServer ends what a stopped server has left running, and sets its data aside.
// Its keys go too, since any that are newer than a snapshot's would keep it from starting.
func clearServer() host.Cmd {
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
