//go:build e2e

package e2e

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/test/harness"
)

// closedRuleset is what a careful owner writes: nothing comes in but SSH, and nothing is forwarded.
const closedRuleset = `flush ruleset
table inet filter {
	chain input {
		type filter hook input priority filter; policy accept;
		iif lo accept
		ct state established,related accept
		tcp dport 22 accept
		counter reject
	}
	chain forward {
		type filter hook forward priority filter; policy drop;
	}
}
`

// hostService is something that a user's server already runs.
type hostService struct {
	name string
	// start turns it on, now and at every boot. reload makes it write its rules again.
	start, reload string
	// ownFiles are those that the service itself writes again at a reload or a boot.
	ownFiles []string
}

var hostServices = []hostService{
	{"docker", "systemctl enable --now docker && iptables -S FORWARD | grep -qx -- '-P FORWARD DROP'", "systemctl restart docker",
		[]string{"/var/lib/docker/", "/var/lib/containerd/io.containerd."}},
	{"ufw", "ufw allow 22/tcp && ufw --force enable", "ufw reload", []string{"/etc/ufw/ufw.conf", "/etc/ufw/user.rules", "/etc/ufw/user6.rules"}},
	{"firewalld", "systemctl enable --now firewalld", "firewall-cmd --reload", []string{"/var/log/firewalld"}},
	{"nftables", `printf %s "$1" >/etc/nftables.conf && systemctl enable --now nftables`, "systemctl restart nftables", nil},
}

// guestWorker is a cluster of a container and a virtual machine, with a pod on the latter.
type guestWorker struct {
	*harness.Cluster
	fleet   *harness.Fleet
	guest   *harness.Host
	outside string
}

// TestGuestWithFirewall makes a worker of a virtual machine whose rules drop the cluster's packets.
func TestGuestWithFirewall(t *testing.T) {
	for _, service := range hostServices {
		t.Run(service.name, func(t *testing.T) {
			runsIn(t, exhaustive, needGuests)
			c := newGuestWorker(t, harness.EquippedDisk)
			c.guest.Sh(t, service.start, closedRuleset)
			before, rules := c.guest.Snapshot(t), c.rules(t)

			step := inOrder(t)
			step("create", c.create)
			step("reload", func(t *testing.T) {
				c.guest.Sh(t, service.reload)
				c.expectTraffic(t)
			})
			step("destroy", func(t *testing.T) {
				c.Slipway(t, "destroy", "--confirm", c.Name).OK(t)
				assert.Check(t, !strings.Contains(strings.ToLower(c.rules(t)), "slipway"), c.rules(t))
				c.guest.Reboot(t)
				c.guest.ExpectUnchanged(t, before, service.ownFiles...)
				assert.Check(t, cmp.Equal(c.rules(t), rules))
			})
		})
	}
}

func newGuestWorker(t *testing.T, disk harness.Disk) guestWorker {
	f := harness.NewOpenFleet(t, harness.HostSpec{Name: "cp"}, harness.HostSpec{Name: "guest", Disk: disk})
	f.Resolver(t, 1, netip.MustParseAddr(f.Gateway()))
	c := guestWorker{fleet: f, guest: f.Hosts[1], outside: f.OutsideServer(t), Cluster: f.Cluster(t, f.Provider()+`pools:
  - {name: cp, roles: [control-plane, etcd, worker], hosts: `+harness.List(f.Hosts[0])+`}
  - {name: work, roles: [worker], hosts: `+harness.List(f.Hosts[1])+`}
`)}
	c.Flag(slowTimeout)
	return c
}

// rules lists the guest's packet rules, in an order that does not depend on which table was made first.
func (c guestWorker) rules(t *testing.T) string {
	return c.guest.Sh(t, "nft list tables | sort | while read -r table; do nft --stateless list $table; done 2>/dev/null")
}

func (c guestWorker) create(t *testing.T) {
	t.Log(c.Apply(t).Output())
	c.startPod(t)
	assert.Check(t, cmp.Equal(c.inPod(t, "cat /proc/self/attr/current").OK(t), "cri-containerd.apparmor.d (enforce)"))
	c.expectTraffic(t)
}

// startPod runs one that notes in /var/cache/stopped when it is asked to stop.
func (c guestWorker) startPod(t *testing.T) {
	image, _ := harness.Bundled(t, kubernetes, artifact.BusyboxImage)
	c.Write(t, "pod.yaml", `apiVersion: v1
kind: Pod
metadata: {name: probe}
spec:
  nodeName: guest
  containers:
    - name: probe
      image: `+image.Image()+`
      command: [sh, -c, "trap 'sleep 3; echo in good time >/host/stopped; exit' TERM; sleep 99999 & wait"]
      volumeMounts: [{name: host, mountPath: /host}]
  volumes: [{name: host, hostPath: {path: /var/cache}}]
`)
	k := c.Kubectl(t)
	k.Run(t, "create", "-f", "pod.yaml").OK(t)
	k.Run(t, "wait", "--for", "condition=Ready", "pod/probe", "--timeout", "5m").OK(t)
}

func (c guestWorker) inPod(t *testing.T, script string) harness.Result {
	return c.Kubectl(t).Run(t, "exec", "probe", "--", "sh", "-c", script)
}

// expectTraffic waits for the pod to reach a server outside the cluster, by name and from its node's address.
func (c guestWorker) expectTraffic(t *testing.T) {
	url := strings.Replace(c.outside, c.fleet.Gateway(), harness.OutsideName+".", 1)
	harness.Eventually(t, "the server outside", func() error {
		if result := c.inPod(t, "wget -q -T 5 -O - "+url); result.Stdout != c.guest.Address {
			return fmt.Errorf("wget printed: %s", result.Output())
		}
		return nil
	})
	assert.DeepEqual(t, c.Check(t), allChecks)
}
