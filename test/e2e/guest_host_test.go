//go:build e2e

package e2e

import (
	"errors"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestGuestHost does to a worker what only a real kernel, udev and systemd-networkd can.
func TestGuestHost(t *testing.T) {
	runsIn(t, exhaustive, needGuests)
	c := newGuestWorker(t, harness.DebianDisk)
	c.guest.Sh(t, "dpkg --purge apparmor")

	step := inOrder(t)
	step("create, without AppArmor's parser", c.create)
	step("udev leaves pods' links alone", func(t *testing.T) {
		// 1 is the kernel's random address; 3 would mean that udev has replaced it.
		kinds := c.guest.Sh(t, "udevadm settle && cat /sys/class/net/veth*/addr_assign_type | sort -u")
		assert.Equal(t, kinds, "1")
	})
	step("IPv6 resolvers come first", c.ipv6Resolvers)
	step("the tunnel is deleted", c.recoversFrom("ip link delete slipway0"))
	step("the rules are flushed", c.recoversFrom("nft flush ruleset"))
	step("forwarding is closed", c.recoversFrom("iptables -P FORWARD DROP"))
	step("a reboot with a late link", c.lateLink)
}

func (c guestWorker) recoversFrom(script string) func(*testing.T) {
	return func(t *testing.T) {
		c.guest.Sh(t, script)
		c.expectTraffic(t)
	}
}

func (c guestWorker) ipv6Resolvers(t *testing.T) {
	c.guest.Sh(t, `resolvectl dns "$(ip -o route show default | cut -d ' ' -f 5)" fd00::1 fd00::2 fd00::3 "$1" 10.0.0.53`, c.fleet.Gateway())
	harness.Eventually(t, "the pods' resolvers", func() error {
		if !strings.Contains(c.guest.Sh(t, "cat /run/slipway/resolv.conf"), "10.0.0.53") {
			return errors.New("they are the old ones")
		}
		return nil
	})
	k := c.Kubectl(t)
	image := k.Run(t, "get", "pod/probe", "-o", "jsonpath={.spec.containers[0].image}").OK(t)
	k.Run(t, "run", "resolvers", "--image", image, "--restart", "Never", "--overrides", `{"spec": {"nodeName": "guest", "dnsPolicy": "Default"}}`,
		"--", "grep", "nameserver", "/etc/resolv.conf").OK(t)
	k.Run(t, "wait", "--for", "jsonpath={.status.phase}=Succeeded", "pod/resolvers", "--timeout", "5m").OK(t)
	assert.Equal(t, k.Run(t, "logs", "resolvers").OK(t), "nameserver "+c.fleet.Gateway()+"\nnameserver 10.0.0.53")
}

// lateLink reboots the guest behind slipway's back, and gives it its address only once the pod network has failed to start.
func (c guestWorker) lateLink(t *testing.T) {
	c.guest.Sh(t, `systemctl mask systemd-networkd-wait-online
		mv /etc/systemd/network/10-card-0.network /root
		printf '[Match]\nDriver=virtio_net\n[Link]\nName=late0\n' >/etc/systemd/network/10-late.link`)
	link := c.guest.Sh(t, "ip -o route show default | cut -d ' ' -f 5")
	c.guest.Reboot(t)
	assert.Check(t, cmp.Equal(c.guest.Sh(t, "cat /var/cache/stopped"), "in good time"))
	harness.Eventually(t, "the pod network to fail", func() error {
		return c.guest.Exec(t, "journalctl", "--boot", "--unit", "slipway-network", "--grep", "Cannot find device").Err()
	})

	c.guest.Sh(t, `rm /etc/systemd/network/10-late.link
		ip link set late0 down && ip link set late0 name "$1"
		mv /root/10-card-0.network /etc/systemd/network && networkctl reload`, link)
	awaitHealth(t, c.Cluster)
	assert.DeepEqual(t, c.Check(t), allChecks)
	c.ExpectSettled(t)
}

// TestGuestInACloud has a private worker that cloud-init sets up on a real kernel, and that joins by itself.
func TestGuestInACloud(t *testing.T) {
	runsIn(t, exhaustive, needGuests)
	cloud := newHetzner(t)
	cloud.UseVirtualMachines("-work-")
	mirror := cloud.Mirror(t, kubernetes)
	c := newOnCloud(t, cloud, provider(cloud, "hetzner", "location: fsn1")+`artifacts: {mirror: '`+mirror.URL+`'}
pools:
  - {name: cp, count: 1, roles: [control-plane, etcd, worker]}
  - {name: work, count: 1, roles: [worker], image: debian-13, private: true, join: self}
`)
	c.Flag(slowTimeout)
	step := inOrder(t)
	step("apply", func(t *testing.T) {
		c.apply(t)
		c.expectMasqueraded(t, mirror)
		cloud.Console(t, c.Name+"-work-1").Sh(t, "systemd-detect-virt --vm")
	})
	step("check", c.check)
	step("reboot", func(t *testing.T) {
		c.run(t, "reboot", "work-1", "--yes").OK(t)
		c.check(t)
	})
	step("destroy", c.destroy)
}
