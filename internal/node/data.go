package node

import "slipway/internal/host"

// DataLink is a symbolic link into the data that a machine's etcd member last ran on. etcd does not start while it dangles.
const DataLink = "/etc/slipway/etcd-data"

const setAsideScript = `! exists "$1" || mv -T -- "$1" "$1.$(date -u +%Y%m%dT%H%M%S.%NZ)"
rm -f -- "$2"`

// SetDataAside returns the command that renames a stopped member's folder to one that ends in the time.
// The member may then start without it.
func SetDataAside(folder string) host.Cmd {
	return script("set-aside", setAsideScript, folder, DataLink)
}

// MissesData reports whether the data that the machine's member last ran on is not where it was. Other data may be.
func (o *Observed) MissesData() bool { return o.dangling[DataLink] }
