//go:build e2e

package harness

import (
	"strings"
	"testing"
)

// Mishap is something that happens to a machine in the middle of a step.
type Mishap struct {
	Name  string
	Suits func(node string) bool
	// Cause returns what mends it, if it lasts.
	Cause func(*testing.T, *Host) (mend func())
}

// Mishaps returns them all. Only nodes whose names start with cp are cut off.
func Mishaps() []Mishap {
	anyNode := func(string) bool { return true }
	return []Mishap{
		{"dropped link", anyNode, func(t *testing.T, h *Host) func() {
			h.Sh(t, `ss -Htnp state established sport 22 | grep -o 'pid=[0-9]*' | cut -d = -f 2 | xargs -r kill -KILL || :`)
			return nil
		}},
		{"host restart", anyNode, func(t *testing.T, h *Host) func() {
			h.Restart(t)
			return nil
		}},
		{"full disk", anyNode, fillDisk},
		{"partition", func(node string) bool { return strings.HasPrefix(node, "cp") }, partition},
	}
}

// fillDisk moves the folders that slipway writes to onto file systems with no room, since the real disk is this computer's.
func fillDisk(t *testing.T, h *Host) (mend func()) {
	const each = `for dir in /usr/local/bin /etc/systemd/system /var/lib/slipway; do full=/run/full$dir;`
	h.Sh(t, each+`
	mkdir -p $dir $full && mount -t tmpfs -o mode=755,size=2g tmpfs $full
	cp -a $dir/. $full || :
	echo >$full/.filler && mount -o remount,size=$(df -k --output=used $full | tail -n 1 | tr -d ' ')k $full && mount --bind $full $dir
done`)
	return func() {
		h.Sh(t, each+`
	umount -l $dir && rm $full/.filler && find $dir -mindepth 1 -delete && cp -a $full/. $dir && umount -l $full
done`)
	}
}

// partition leaves the machine nothing but its loopback, and so cuts slipway off too.
func partition(t *testing.T, h *Host) (mend func()) {
	h.Sh(t, `nft 'table inet partition { chain in { type filter hook input priority -500; iifname "eth*" drop; }; chain out { type filter hook output priority -500; oifname "eth*" drop; }; }'`)
	return func() { h.Sh(t, "nft delete table inet partition") }
}

// Console returns the machine of a node of the local provider.
func (c *Cluster) Console(node string) *Host {
	return &Host{fleet: &Fleet{User: c.User}, Name: node, Container: c.Container(node)}
}

func (h *Host) runs(t testing.TB) bool {
	return len(h.fleet.Podman(t, "ps", "--quiet", "--filter", "name=^"+h.Container+"$")) > 0
}
