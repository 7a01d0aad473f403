//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// movingCluster is on hosts behind a bastion, which the file lists by their addresses alone.
type movingCluster struct {
	backedUp
	fleet                  *harness.Fleet
	distribution           string
	controlPlanes, workers []*harness.Host
	// members holds the names and IDs of etcd's members, and left the addresses that hosts have had.
	members string
	left    []string
}

func TestAddressOfTheOnlyControlPlane(t *testing.T) {
	eachDistribution(t, tiers{"plain": full, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := newMovingCluster(t, distribution, 1, 1)
		cp := c.controlPlanes[0]
		old := cp.Address
		c.remember(t)
		c.fleet.Readdress(t, map[*harness.Host]string{cp: c.fleet.Place(40)})

		c.Slipway(t, "status").Expect(t, exitUnhealthy, "if it has a new address, put that in the file")
		c.Slipway(t, "backup", "--out", "early.backup").Expect(t, 1, "put its new address in the file")
		c.writeFile(t)
		c.Slipway(t, "backup", "--out", "early.backup").OK(t)
		assert.Check(t, cmp.Contains(c.Slipway(t, "status").Expect(t, exitUnhealthy, "slipway apply").Stdout, old+" -> "+cp.Address))
		c.Slipway(t, "replace", cp.Name, "--yes").Expect(t, exitRefused, "run slipway apply first")

		applied := c.apply(t)
		assert.Check(t, cmp.Contains(applied.Stdout, old+" -> "+cp.Address))
		_, ending, _ := strings.Cut(applied.Stdout, "Cluster "+c.Name+" is ready")
		assert.Check(t, cmp.Contains(ending, "make each again with slipway kubeconfig"))
		c.expectMoved(t)
	})
}

func TestAddressesOfEveryNode(t *testing.T) {
	eachDistribution(t, tiers{"plain": full, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		c := newMovingCluster(t, distribution, 3, 2)
		step := inOrder(t)
		step("another network, killed half way", c.moveToNewNetwork)
		step("two control planes swap", onlyFrom(exhaustive, c.swap))
		step("one control plane", onlyFrom(exhaustive, c.moveOne))
	})
}

func newMovingCluster(t *testing.T, distribution string, controlPlanes, workers int) *movingCluster {
	var specs []harness.HostSpec
	for i := range controlPlanes {
		specs = append(specs, harness.HostSpec{Name: fmt.Sprint("cp-", i+1)})
	}
	for i := range workers {
		specs = append(specs, harness.HostSpec{Name: fmt.Sprint("work-", i+1)})
	}
	f := harness.NewFleet(t, specs...)
	c := &movingCluster{fleet: f, distribution: distribution, controlPlanes: f.Hosts[:controlPlanes], workers: f.Hosts[controlPlanes:]}
	c.Cluster, c.hidden = f.Cluster(t, ""), true
	c.writeFile(t)
	c.apply(t)
	return c
}

// writeFile lists the hosts at the addresses that they have now.
func (c *movingCluster) writeFile(t *testing.T) {
	c.Write(t, harness.File, "apiVersion: slipway/v1\nname: "+c.Name+"\n"+c.fleet.Provider()+
		`kubernetes: {distribution: `+c.distribution+`, version: `+kubernetes+`}
pools:
  - {name: cp, roles: [control-plane, etcd, worker], hosts: `+harness.List(c.controlPlanes...)+`}
  - {name: work, roles: [worker], hosts: `+harness.List(c.workers...)+`}
`)
}

// apply logs what the hosts hold if it fails.
func (c *movingCluster) apply(t *testing.T) harness.Result {
	result := c.Slipway(t, "apply", "--yes")
	if result.Code != 0 {
		for _, h := range c.fleet.Hosts {
			t.Logf("%s:\n%s", h.Name, h.Exec(t, "sh", "-c", "ip -br address; nft list table ip slipway_redirect; crictl ps --all; "+
				"journalctl --no-pager --lines 25 --unit etcd --unit kubelet | cut -c -400").Output())
		}
	}
	result.Expect(t, 0)
	c.ExpectSettled(t)
	return result
}

// remember notes what must be there after a move. Its last write comes just before that.
func (c *movingCluster) remember(t *testing.T) {
	for _, h := range c.fleet.Hosts {
		c.left = append(c.left, h.Address)
	}
	harness.Eventually(t, "the namespace of an earlier check to go", func() error {
		phases := c.kubectl(t).Run(t, "get", "namespaces", "-o", "jsonpath={.items[*].status.phase}").OK(t)
		if strings.Contains(phases, "Terminating") {
			return errors.New("it is still terminating")
		}
		return nil
	})
	c.members = c.listMembers(t, "1,3")
	c.kubectl(t).Run(t, "create", "secret", "generic", "kept-"+harness.Unique(), "--from-literal=word=before").OK(t)
	c.objects = c.nodesAndObjects(t)
}

func (c *movingCluster) nodesAndObjects(t *testing.T) string {
	return c.kubectl(t).Run(t, "get", "nodes", "-o", "jsonpath={.items[*].metadata.uid}").OK(t) + "\n" + c.identity(t)
}

// listMembers returns those columns of etcd's member list: 1 is the ID, 3 the name, and 4 and 5 the peer and client URLs.
func (c *movingCluster) listMembers(t *testing.T, columns string) string {
	return c.controlPlanes[0].Sh(t, `cd /etc/kubernetes/pki/etcd
		list=$(etcdctl --endpoints https://127.0.0.1:2379 --cacert ca.crt --cert server.crt --key server.key member list)
		echo "$list" | cut -d , -f "$1"`, columns)
}

func (c *movingCluster) moveToNewNetwork(t *testing.T) {
	c.remember(t)
	c.fleet.MoveToNewNetwork(t)
	c.writeFile(t)
	// This host's connections to the old addresses have no route at all.
	c.controlPlanes[2].Sh(t, "ip route delete default")

	run := c.Begin(t, "apply", "--yes")
	run.AwaitStep(t, "start", "cluster/etcd/peers")
	run.Kill(t)
	c.apply(t)
	c.expectMoved(t)
}

func (c *movingCluster) swap(t *testing.T) {
	c.remember(t)
	one, other := c.controlPlanes[0], c.controlPlanes[1]
	c.fleet.Readdress(t, map[*harness.Host]string{one: other.Address, other: one.Address})
	// The file still has the same addresses in the same pool, so it needs no edit.
	c.apply(t)
	c.expectMoved(t)
}

func (c *movingCluster) moveOne(t *testing.T) {
	c.remember(t)
	c.fleet.Readdress(t, map[*harness.Host]string{c.controlPlanes[1]: c.fleet.Place(50)})
	c.writeFile(t)
	started := func() string { return c.controlPlanes[0].Sh(t, "pgrep --exact etcd") }
	before := started()
	c.apply(t)
	assert.Equal(t, started(), before, "a member that stays was restarted")
	c.expectMoved(t)
}

func (c *movingCluster) expectMoved(t *testing.T) {
	assert.Equal(t, c.nodesAndObjects(t), c.objects)
	assert.Equal(t, c.listMembers(t, "1,3"), c.members)
	c.Slipway(t, "status").Expect(t, 0)
	assert.Check(t, len(c.Check(t)) > 0)

	k := c.kubectl(t)
	nodes := k.Run(t, "get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name}={.status.addresses[0].address};{end}`).OK(t)
	endpoints := k.Run(t, "get", "endpointslice", "kubernetes", "-o", "jsonpath={.endpoints[*].addresses[*]}").OK(t)
	members := c.listMembers(t, "3-5")
	unused := slices.Clone(c.left)
	for _, h := range c.fleet.Hosts {
		unused = slices.DeleteFunc(unused, func(address string) bool { return address == h.Address })
		assert.Check(t, cmp.Contains(nodes, h.Name+"="+h.Address+";"))
		assert.Check(t, cmp.Equal(h.Sh(t, "nft list tables | grep redirect || :; ip route show proto 213"), ""), h.Name)
	}
	for _, h := range c.controlPlanes {
		assert.Check(t, cmp.Contains(strings.Fields(endpoints), h.Address))
		assert.Check(t, cmp.Contains(members, fmt.Sprintf("%s, https://%s:2380, https://%[2]s:2379", h.Name, h.Address)))
	}

	for _, h := range c.fleet.Hosts {
		assert.Check(t, lacksAddresses(h.Sh(t, settingsScript), unused), h.Name)
	}
	// A kubelet updates a pod's status within about a minute.
	harness.Eventually(t, "the API to drop the old addresses", func() error {
		return lacksAddresses(k.Run(t, "get", "nodes,pods,daemonsets,configmaps,endpointslices", "-A", "-o", "yaml").OK(t), unused)
	})
}

// settingsScript prints a host's files, certificates and network, as far as they are slipway's.
const settingsScript = `grep -rsI '' /etc/kubernetes /etc/slipway /etc/systemd/system --exclude '*.crt' --exclude '*.key' || :
for certificate in $(find /etc/kubernetes/pki -name '*.crt'); do openssl x509 -in "$certificate" -noout -ext subjectAltName 2>&1; done
ip -details link show slipway0; bridge fdb show dev slipway0; nft list ruleset`

// lacksAddresses overlooks --initial-cluster, which a member that stays keeps as it was, since etcd no longer reads it.
func lacksAddresses(text string, addresses []string) error {
	var found []error
	for line := range strings.Lines(text) {
		words := strings.FieldsFunc(line, func(r rune) bool { return r != '.' && (r < '0' || r > '9') })
		hasAddress := slices.ContainsFunc(addresses, func(address string) bool { return slices.Contains(words, address) })
		if hasAddress && !strings.Contains(line, "cp-1=https://") {
			found = append(found, errors.New(strings.TrimSpace(line)))
		}
	}
	return errors.Join(found...)
}

// movedHosts has the provider find hosts at other addresses.
func movedHosts(t *testing.T, l *lab) {
	a, b := l.box("a", ""), l.box("b", "")
	l.observe(usual, a.entry(), b.entry()).apply()
	l.trusting = false
	privateOf := func(k look) []string { return []string{k.Machines["a"].PrivateAddress, k.Machines["b"].PrivateAddress} }

	first, second := a.addr, b.addr
	a.readdress(second)
	b.readdress(first)
	k := l.observe(usual, b.entry(), a.entry()).usable("b", "a")
	assert.Equal(t, k.output("a", "hostname", ""), "a\n")
	assert.DeepEqual(t, privateOf(k), []string{second, first})
	l.observe(usual, b.entry("name: a"), a.entry("name: b")).refused(0, "is the host of b, and not of a").refused(1, "is the host of a")
	l.observe(usual, b.entry("name: a", "hostKey: "+b.hostKey("ed25519")), a.entry("name: b")).refused(0, "is the host of b")
	assert.Equal(t, k.apply()[1].Detail, second+" -> "+first)

	// A stranger has taken a's address. known_hosts still has another key for a's new one.
	stranger := l.box("stranger", "")
	a.readdress(labAddress(front, 60))
	stranger.readdress(second)
	l.Write(t, "known_hosts", a.addr+" "+b.hostKey("ed25519")+"\n")
	l.observe(usual, stranger.entry(), b.entry()).refused(0, "not the pinned")
	l.observe(usual, stranger.entry("name: a"), b.entry()).refused(0, "not the pinned")
	k = l.observe(usual, a.entry(), b.entry(), stranger.entry()).refused(2, "is not known")
	assert.Equal(t, k.output("a", "hostname", ""), "a\n")
	assert.Equal(t, stranger.logged("Accepted"), 0)

	// The file names the host, and has not changed.
	l.Write(t, "ssh_config", "Host alias\n HostName "+a.addr+"\n")
	l.observe(usual, "{address: alias}", b.entry()).usable("a", "b").apply()
	a.readdress(labAddress(front, 61))
	l.Write(t, "ssh_config", "Host alias\n HostName "+a.addr+"\n")
	assert.DeepEqual(t, privateOf(l.observe(usual, "{address: alias}", b.entry()).usable("a", "b")), []string{a.addr, first})
}

// movedClones has hosts with one host key and one machine ID change their addresses.
func movedClones(t *testing.T, l *lab) {
	a, b := l.box("node", ""), l.box("node", "")
	b.sh(`echo "$1" >/etc/machine-id && echo "$2" >/etc/ssh/ssh_host_ed25519_key && echo "$3" >/etc/ssh/ssh_host_ed25519_key.pub`,
		a.sh("cat /etc/machine-id"), a.sh("cat /etc/ssh/ssh_host_ed25519_key"), a.hostKey("ed25519"))
	l.observe(usual, a.entry("name: a"), b.entry("name: b")).usable("a", "b").apply()
	a.readdress(labAddress(front, 60))
	b.readdress(labAddress(front, 61))
	l.observe(usual, b.entry("name: a"), a.entry("name: b")).refused(0, "could be any of a, b", "hostnamectl")

	for name, each := range map[string]*box{"a": a, "b": b} {
		l.run("nsenter", "--uts", "--target", l.Podman(t, "inspect", "--format", "{{.State.Pid}}", each.container)[0], "hostname", name)
	}
	l.observe(usual, b.entry("name: a"), a.entry("name: b")).refused(0, "is the host of b")
	l.observe(usual, a.entry("name: a"), b.entry("name: b")).usable("a", "b")
}

// readdress replaces the box's address on the front network.
func (b *box) readdress(address string) {
	l := b.lab
	l.run("sh", "-euc", `nsenter -t "$1" -n sh -ec 'ip -4 address flush dev eth0; ip address add "$1/24" dev eth0' sh "$2"
		ip neighbor flush dev "$3"`, "sh", l.Podman(l.t, "inspect", "--format", "{{.State.Pid}}", b.container)[0], address, l.bridge(front))
	b.addr = address
}
