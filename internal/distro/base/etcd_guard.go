package base

import (
	_ "embed"

	"slipway/internal/distro"
	"slipway/internal/node"
)

//go:embed etcd-guard.sh
var etcdGuardScript string

// The guard is beside etcd's unit and keys, so that no missing disk can take it away and leave those.
const etcdGuardPath = "/etc/slipway/etcd-guard.sh"

// EtcdWAL is the folder by which etcd decides whether it has data.
const EtcdWAL = distro.EtcdDataDir + "/member/wal"

// EtcdGuard is the script that keeps a member from starting without its data. It maintains node.DataLink.
func EtcdGuard() node.File { return node.Text(etcdGuardPath, Header+etcdGuardScript) }

// CheckEtcdData returns the command that fails unless wal holds the data that the member last ran on.
// A member's first data is recorded by the first check that finds it.
func CheckEtcdData(wal string) []string { return []string{"/bin/sh", etcdGuardPath, "check", wal} }

// AcceptEtcdData returns the command that takes whatever wal holds now for the member's data.
func AcceptEtcdData(wal string) []string { return []string{"/bin/sh", etcdGuardPath, "accept", wal} }
