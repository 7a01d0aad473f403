//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"slipway/test/harness"
)

// slowTimeout stretches slipway's waits, since an emulated machine is many times slower than a real one.
const slowTimeout = "--timeout=12h"

type oneGuest struct {
	*harness.Cluster
	guest *harness.Host
}

// TestGuestAlone runs a whole cluster on one virtual machine.
func TestGuestAlone(t *testing.T) {
	on := tiers{"plain": exhaustive, "kubeadm": exhaustive, "rke2": exhaustive}
	eachDistribution(t, on, func(t *testing.T, distribution string) {
		f := harness.NewOpenFleet(t, harness.HostSpec{Name: "guest", Disk: harness.DebianDisk})
		version := kubernetes
		if distribution == "rke2" {
			version = standIn
			f.UseBundle(harness.NewRepository(t).BundleRKE2(t, "canal", standIn))
		}
		c := oneGuest{guest: f.Hosts[0], Cluster: f.Cluster(t, f.Provider()+
			"kubernetes: {distribution: "+distribution+", version: "+version+"}\n"+
			"pools: [{name: all, roles: [control-plane, etcd, worker], hosts: "+harness.List(f.Hosts...)+"}]\n")}
		c.Flag(slowTimeout)
		step := inOrder(t)
		step("create", c.create)
		if distribution == "plain" {
			step("room for the control plane", c.reservesRoom)
		}
		step("reboot", c.reboot)
		step("power cut", c.powerCut)
	}, needGuests)
}

func (c oneGuest) create(t *testing.T) {
	t.Log(c.Apply(t).Stderr)
	assert.DeepEqual(t, c.Check(t), oneNodeChecks)
	// These are what set it apart from a container.
	assert.Check(t, cmp.Equal(c.guest.Sh(t, "stat -f -c %T /sys/fs/cgroup"), "cgroup2fs"))
	assert.Check(t, cmp.Contains(c.guest.Sh(t, "cat /proc/swaps"), "/dev/vdc"))
	assert.Check(t, cmp.Equal(c.guest.Sh(t, "findmnt -no SOURCE /var/lib/etcd"), "/dev/vdb"))
}

func (c oneGuest) reservesRoom(t *testing.T) {
	status := harness.Get[corev1.Node](t, c.Kubectl(t), "node/guest").Status
	assert.Check(t, cmp.Equal(status.Capacity.Cpu().MilliValue()-status.Allocatable.Cpu().MilliValue(), int64(650)))
	const scores = `for unit in kube-scheduler kube-controller-manager; do cat /proc/$(systemctl show -P MainPID $unit)/oom_score_adj; done`
	assert.Check(t, cmp.DeepEqual(strings.Fields(c.guest.Sh(t, scores)), []string{"-997", "-997"}))
}

func (c oneGuest) bootID(t *testing.T) string {
	return c.guest.Sh(t, "cat /proc/sys/kernel/random/boot_id")
}

func (c oneGuest) reboot(t *testing.T) {
	before := c.bootID(t)
	t.Log(c.Slipway(t, "reboot", "--yes").Expect(t, 0).Stderr)
	assert.Check(t, c.bootID(t) != before)
	assert.DeepEqual(t, c.Check(t), oneNodeChecks)
	c.ExpectSettled(t)
}

// powerCut does not run apply, since the node must come back by itself.
func (c oneGuest) powerCut(t *testing.T) {
	load := c.StartWrites(t)
	load.AwaitWrites(t, 50)
	c.guest.Restart(t)
	load.AwaitWrites(t, 10)
	awaitHealth(t, c.Cluster)
	load.Finish(t)
	assert.DeepEqual(t, c.Check(t), oneNodeChecks)
	c.ExpectSettled(t)
}
