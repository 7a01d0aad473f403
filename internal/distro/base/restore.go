package base

import (
	"fmt"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// etcdutlRestore has every member make its own new data from the snapshot. They then start together, as a new cluster.
type etcdutlRestore struct{}

func (etcdutlRestore) Prepare(c *distro.Cluster, n *distro.Node, snapshot distro.Snapshot) *distro.Procedure {
	if !n.Has(config.Etcd) {
		return nil
	}
	seed := seedOf(c, n, snapshot)
	return &distro.Procedure{
		Summary: "restore the snapshot into a new folder",
		Change: plan.Change{
			Action: plan.Create, Subject: "etcd's new data", Detail: fmt.Sprintf("from a snapshot of %d bytes", snapshot.Size),
		},
		Tools:   []node.Program{seed.Etcdutl},
		Receive: new(seed.Prepare()),
	}
}

func (etcdutlRestore) ReplaceData(c *distro.Cluster, n *distro.Node, snapshot distro.Snapshot) *distro.Procedure {
	if !n.Has(config.Etcd) {
		return nil
	}
	return &distro.Procedure{
		Summary: "stop etcd and give it the restored data",
		Change: plan.Change{
			Action: plan.Update, Subject: distro.EtcdDataDir + "/member", Detail: "any old data stays beside it, as member.TIME",
		},
		Stop:     distro.Etcd,
		Commands: seedOf(c, n, snapshot).Place(),
	}
}

func (etcdutlRestore) BeforeStart(*distro.Node, *node.Service) *distro.Hook { return nil }

func (etcdutlRestore) DataFile() string { return distro.EtcdDataDir + "/member/snap/db" }

func seedOf(c *distro.Cluster, n *distro.Node, snapshot distro.Snapshot) node.Seed {
	return node.Seed{
		DataDir:  distro.EtcdDataDir,
		Etcdutl:  Programs(c, n, "etcdutl")[0],
		SHA256:   snapshot.SHA256,
		Minor:    artifact.Minor(c.Versions.Etcd),
		Revision: snapshot.Revision,
		Flags: []string{
			"--name=" + n.Name,
			"--initial-advertise-peer-urls=" + distro.EtcdPeerURL(n.PrivateAddress),
			"--initial-cluster=" + InitialClusterFlags(c, n)["initial-cluster"],
			// With a token of its own, the new etcd never takes an old member that comes back for one of its peers.
			fmt.Sprintf("--initial-cluster-token=%s-%d", c.UID, snapshot.Revision),
		},
	}
}
