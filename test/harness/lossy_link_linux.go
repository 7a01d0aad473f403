//go:build e2e

package harness

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"gotest.tools/v3/assert"

	"slipway/internal/host"
)

// LossyLink is the only way out of a network namespace. It drops and delays IP packets in each direction.
// It is a relay between two TUN devices, so it needs no netem in the kernel.
type LossyLink struct {
	// Out is the direction from the namespace to the hosts.
	Out, Back Traffic

	user      *User
	namespace string
}

// Traffic counts the packets that entered one direction of a link.
type Traffic struct{ Packets, Dropped, Bytes atomic.Int64 }

// Loss is the share of them that it dropped.
func (t *Traffic) Loss() float64 { return float64(t.Dropped.Load()) / float64(t.Packets.Load()) }

// BehindLossyLink has the cluster's slipway run in such a namespace from now on. The hosts must be an open fleet's.
func (c *Cluster) BehindLossyLink(t testing.TB, loss float64, delay time.Duration) *LossyLink {
	t.Helper()
	l := &LossyLink{user: c.User, namespace: "lossy-" + Unique()}
	c.Run(t, "ip", "netns", "add", l.namespace).OK(t)
	t.Cleanup(func() { assert.Check(t, exec.Command("ip", "netns", "delete", l.namespace).Run()) })
	near, far := openTUN(t, "lossy-near"), openTUN(t, "lossy-far")
	c.Run(t, "sh", "-euc", `ip link set lossy-near netns "$1"
ip -n "$1" address add 198.18.0.2/30 dev lossy-near
ip -n "$1" link set lossy-near up txqueuelen 10000
ip -n "$1" link set lo up
ip -n "$1" route add default dev lossy-near
ip address add 198.18.0.1/30 dev lossy-far
ip link set lossy-far up txqueuelen 10000`, "sh", l.namespace).OK(t)

	var relays sync.WaitGroup
	relays.Go(func() { relay(near, far, loss, delay, &l.Out) })
	relays.Go(func() { relay(far, near, loss, delay, &l.Back) })
	t.Cleanup(func() {
		_, _ = near.Close(), far.Close()
		relays.Wait()
	})

	wrapper := c.Path("slipway-" + l.namespace)
	script := "#!/bin/sh\nexec nsenter --net=/run/netns/" + l.namespace + " " + host.Quote([]string{c.Program}) + ` "$@"` + "\n"
	assert.NilError(t, os.WriteFile(wrapper, []byte(script), 0o700))
	c.Program = wrapper
	return l
}

// Run runs a program behind the link.
func (l *LossyLink) Run(t testing.TB, argv ...string) Result {
	t.Helper()
	return l.user.Run(t, append([]string{"nsenter", "--net=/run/netns/" + l.namespace}, argv...)...)
}

// UseCongestionControl chooses TCP's algorithm for the connections that are made behind the link from now on.
// The setting is the namespace's own. The name must be in this computer's net.ipv4.tcp_allowed_congestion_control.
func (l *LossyLink) UseCongestionControl(t testing.TB, name string) {
	t.Helper()
	l.Run(t, "sysctl", "-w", "net.ipv4.tcp_congestion_control="+name).OK(t)
}

// openTUN makes a device that lasts until the file is closed. Each read or write of that is one packet.
func openTUN(t testing.TB, name string) *os.File {
	t.Helper()
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	assert.NilError(t, err)
	request, err := unix.NewIfreq(name)
	assert.NilError(t, err)
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	assert.NilError(t, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	return os.NewFile(uintptr(fd), name)
}

// relay returns once from is closed.
func relay(from, to *os.File, loss float64, delay time.Duration, count *Traffic) {
	type packet struct {
		content []byte
		due     time.Time
	}
	underWay := make(chan packet, 1<<16)
	go func() {
		defer close(underWay)
		buffer := make([]byte, 1<<16)
		for {
			size, err := from.Read(buffer)
			if err != nil {
				return
			}
			count.Packets.Add(1)
			count.Bytes.Add(int64(size))
			if rand.Float64() < loss {
				count.Dropped.Add(1)
				continue
			}
			underWay <- packet{slices.Clone(buffer[:size]), time.Now().Add(delay)}
		}
	}()
	for p := range underWay {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.content)
	}
}
