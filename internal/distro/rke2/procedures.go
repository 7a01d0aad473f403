package rke2

import (
	_ "embed"
	"io"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/pki"
)

var (
	//go:embed reset.sh
	resetScript string
	//go:embed reencrypt.sh
	reencryptScript string
)

const snapshotPath = "/var/lib/slipway/restore.db"

// Renew implements distro.Supervisor. An agent gets new certificates at every start.
func (Distribution) Renew(n *distro.Node) host.Cmd {
	return host.Script("rke2 certificate rotate", `systemctl stop -- "$1"
[ "$2" = agent ] || "$3" certificate rotate >&2`, unitName(n), mode(n), binary(n))
}

// Rotate implements distro.Supervisor.
func (Distribution) Rotate(n *distro.Node, kind pki.Kind) (host.Cmd, error) {
	if kind == pki.Encryption {
		return host.Script("rke2 secrets-encrypt", reencryptScript, binary(n)), nil
	}
	return host.Cmd{}, fail.Refused.Errorf("RKE2 keeps its CAs and its service account key in its datastore, and drops an old one only by force, which slipway does not use").
		Then("slipway certs renew replaces every other certificate; for new CAs, move the workloads to a new cluster")
}

// Receive implements distro.Supervisor.
func (Distribution) Receive(snapshot io.Reader, sha256 string) host.Cmd {
	return host.Script("receive-snapshot", `umask 077
mkdir -p -- "${1%/*}"
cat >"$1"
[ "$(sha256sum <"$1")" = "$2  -" ] || { rm -f -- "$1" && echo "the snapshot did not arrive whole" >&2 && exit 1; }`, snapshotPath, sha256).Reading(snapshot)
}

// Clear implements distro.Supervisor. Keys that are newer than the snapshot's would keep a server from starting.
func (Distribution) Clear() host.Cmd {
	return host.Script("clear-server", endPods+`kube-controller-manager kube-scheduler kube-apiserver etcd
aside=$1/server/before-restore.$(date -u +%Y%m%dT%H%M%S.%NZ)
for folder in db cred tls; do
	[ -e "$1/server/$folder" ] || continue
	mkdir -p -m 700 -- "$aside"
	mv -T -- "$1/server/$folder" "$aside/$folder"
done
rm -f -- "$1"/agent/pod-manifests/etcd.yaml "$1"/agent/pod-manifests/kube-apiserver.yaml`, dataDir)
}

// Reset implements distro.Supervisor.
func (Distribution) Reset(n *distro.Node) host.Cmd {
	return host.Script("rke2 server --cluster-reset", resetScript, binary(n), snapshotPath)
}
