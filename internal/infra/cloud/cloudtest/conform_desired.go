package cloudtest

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/host"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/infratest"
)

func desiredStateScenarios() []scenario {
	return []scenario{
		{"servers are as the file says", asTheFileSays},
		{"a full plan hides the UID and changes nothing", fullPlan},
		{"the injected host key is traded for the machine's own", tradedKey},
		{"only SSH and the API are open, with warnings", openByDefault},
		{"allow narrows them and opens ports", narrowed},
		{"a pool is spread over groups that it fits", spread},
		{"the bastion comes and goes with the private pool", bastion},
		{"an existing network is left as found", existingNetwork},
	}
}

func asTheFileSays(w *World) {
	usersKey := host.KeyLine(w.Another("user").Login.PublicKey())
	w.Keys = append(w.Keys, "network: 10.8.0.0/16", w.Subject.Label("team"), fmt.Sprintf("sshKeys: [{key: %q}]", usersKey))
	fixed := w.properties().Range(w.Config().Provider.Cloud().Locations[0], false).Addr()
	for range 77 {
		fixed = fixed.Next()
	}
	w.Pools[0].Keys = "image: ubuntu-24.04, type: " + w.Subject.Small
	w.Pools[1].Keys = fmt.Sprintf("image: rocky-9, type: %s, privateAddresses: [%s]", w.Subject.Large, fixed)
	w.Apply()
	for slot, want := range map[string]string{"cp-1": "ubuntu-24.04 " + w.Subject.Small, "work-1": "rocky-9 " + w.Subject.Large} {
		guest := w.Guest(slot)
		assert.Equal(w.T, guest.Image+" "+guest.Type, want)
		assert.Equal(w.T, guest.Private.String(), w.Store.Read().Machines[w.Node(slot)].PrivateAddress)
		assert.Check(w.T, netip.MustParsePrefix("10.8.0.0/16").Contains(guest.Private) && guest.Public.IsValid())
		assert.Check(w.T, cmp.Contains(guest.Labels, "team"))
		assert.Check(w.T, bytes.Contains(guest.UserData, []byte(usersKey)))
	}
	assert.Equal(w.T, w.Guest("work-1").Private, fixed)
	assert.Check(w.T, cmp.Len(w.Names("load balancer"), 0), "one control plane needs none")
	w.Destroy()
	w.AssertInventory(nil)
}

func fullPlan(w *World) {
	w.Pools = FullPools()
	w.Unchanging(func() { assert.Equal(w.T, w.Plan().Text(), w.Another(w.Name).Plan().Text()) })
}

func tradedKey(w *World) {
	w.Pools = FullPools()
	w.Apply()
	record, injected, largest := w.Store.Read(), map[string]bool{}, 0
	for _, guest := range w.Fake.Guests() {
		identity := record.Bastion
		if slot := strings.TrimPrefix(guest.Name, "prod-"); slot != "bastion" {
			identity = record.Machines[w.Node(slot)]
		}
		first := InjectedKey(guest.UserData)
		assert.Check(w.T, first != "" && !injected[first], "%s has no first key of its own", guest.Name)
		assert.Check(w.T, identity.HostKey != first && identity.Server.Seed == "", "%s is still known by its first key", guest.Name)
		assert.Equal(w.T, identity.HostKey, w.platform.hosts[guest.ID].served)
		injected[first], largest = true, max(largest, len(guest.UserData))
	}
	w.T.Logf("the largest user data is %d bytes", largest)
}

func (w *World) assertOpen(slot string, want ...string) {
	w.T.Helper()
	assert.DeepEqual(w.T, slices.Sorted(slices.Values(cloud.Lines(w.Guest(slot).Open...))), slices.Sorted(slices.Values(want)))
}

func toAll(ports ...string) (lines []string) {
	for _, port := range ports {
		lines = append(lines, port+" from 0.0.0.0/0", port+" from ::/0")
	}
	return lines
}

func openByDefault(w *World) {
	w.Pools = FullPools()
	text := w.Apply().Text()
	assert.Check(w.T, cmp.Contains(text, "warning: SSH is open"))
	assert.Check(w.T, cmp.Contains(text, "warning: the Kubernetes API is open"))
	w.assertOpen("cp-2", toAll("22/tcp", "6443/tcp")...)
	w.assertOpen("work-1", toAll("22/tcp")...)
	w.assertOpen("bastion", toAll("22/tcp")...)
}

const allowance = "allow: {ssh: [203.0.113.0/24], api: [198.51.100.7/32, '2001:db8::/32'], ports: [443, 30000-32767, 53/udp]}"

func (w *World) assertAllowance() {
	w.T.Helper()
	const ssh = "22/tcp from 203.0.113.0/24"
	w.assertOpen("cp-1", ssh, "6443/tcp from 198.51.100.7/32", "6443/tcp from 2001:db8::/32")
	w.assertOpen("work-1", append(toAll("443/tcp", "30000-32767/tcp", "53/udp"), ssh)...)
	w.assertOpen("bastion", ssh)
}

func narrowed(w *World) {
	w.Pools = FullPools()
	w.Keys = append(w.Keys, allowance)
	text := w.Apply().Text()
	assert.Check(w.T, !strings.Contains(text, "warning: SSH is open") &&
		!strings.Contains(text, "warning: the Kubernetes API is open"), text)
	w.assertAllowance()
}

func spread(w *World) {
	size := w.properties().GroupSize
	w.Pools[0].Count, w.Pools[1].Count = 3, size+1
	w.Apply()
	members := map[string]int{}
	for _, guest := range w.Fake.Guests() {
		members[guest.Group]++
	}
	assert.DeepEqual(w.T, members, map[string]int{
		w.Guest("cp-1").Group: 3, w.Guest("work-1").Group: size, w.Guest(fmt.Sprint("work-", size+1)).Group: 1,
	})
	assert.Equal(w.T, members[""], 0)
}

func bastion(w *World) {
	w.Apply()
	w.Pools = append(w.Pools, infratest.Pool{Name: "inner", Roles: "worker", Count: 2, Keys: "private: true"})
	assert.Check(w.T, w.Apply().Layout.Machines[w.Node("inner-1")].BehindBastion)
	assertExit := func() {
		w.T.Helper()
		inner := w.Guest("inner-2")
		assert.Check(w.T, !inner.Public.IsValid() && w.Guest("bastion").Public.IsValid())
		// Where the network has no routes, the machine is told its gateway.
		gateway := w.Guest("bastion").Private
		assert.Check(w.T, inner.Exit == gateway ||
			!inner.Exit.IsValid() && bytes.Contains(inner.UserData, []byte(gateway.String())), "no way out")
	}
	assertExit()
	w.Fake.DeleteServer("prod-bastion")
	w.Apply()
	assertExit()
	w.Pools = w.Pools[:2]
	w.Apply()
	assert.DeepEqual(w.T, w.Names("server"), []string{"prod-cp-1", "prod-work-1"})
	w.Destroy()
	w.AssertInventory(nil)
}

func existingNetwork(w *World) {
	network := netip.MustParsePrefix("10.8.0.0/16")
	w.Fake.AddNetwork("shared", network)
	found := w.Platform.Inventory()
	w.Pools = FullPools()
	w.Keys = append(w.Keys, "existingNetwork: shared", "network: "+network.String())
	// The second cluster finds the network as the first did.
	for _, c := range []*infratest.Cluster{w.Cluster, w.Another("next")} {
		c.Apply()
		assert.DeepEqual(w.T, w.Names("network"), []string{"shared"})
		c.Destroy()
		c.AssertInventory(found)
	}
}

// balancers is a Backend that keeps what it was last told.
type balancers struct {
	mu   sync.Mutex
	last []Balancer
}

func (b *balancers) Sync(_ []Guest, balancers []Balancer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.last = balancers
}

func (b *balancers) assertTargets(w *World, slots ...string) {
	w.T.Helper()
	b.mu.Lock()
	last := b.last
	b.mu.Unlock()
	assert.Assert(w.T, cmp.Len(last, 1))
	text := func(targets []netip.AddrPort) string {
		return fmt.Sprint(slices.SortedFunc(slices.Values(targets), netip.AddrPort.Compare))
	}
	want := func(port int) string {
		var targets []netip.AddrPort
		for _, slot := range slots {
			targets = append(targets, netip.AddrPortFrom(w.Guest(slot).Private, uint16(port)))
		}
		return text(targets)
	}
	assert.Equal(w.T, last[0].Port, usualAPIPort)
	assert.Equal(w.T, text(last[0].Targets), want(usualAPIPort))
	assert.Equal(w.T, len(last[0].Others), len(w.JoinPorts))
	for _, port := range w.JoinPorts {
		assert.Equal(w.T, text(last[0].Others[port]), want(port))
	}
}

func balancerTargets(w *World, backend *balancers) {
	assert.Equal(w.T, w.Apply().Layout.Balancer.Outside, "")
	w.Pools[0].Count = 3
	w.Apply()
	backend.assertTargets(w, "cp-1", "cp-2", "cp-3")
	endpoint := w.Store.Read().Balancer.Outside
	assert.Check(w.T, strings.HasSuffix(endpoint, ":6443"), endpoint)

	w.Fake.DeleteServer("prod-cp-2")
	w.Apply()
	backend.assertTargets(w, "cp-1", "cp-2", "cp-3")
	w.Remove(w.Node("cp-1"))
	backend.assertTargets(w, "cp-2", "cp-3")
	w.Apply()
	backend.assertTargets(w, "cp-1", "cp-2", "cp-3")

	w.Pools[0].Count = 1
	w.Apply()
	backend.assertTargets(w, "cp-1")
	assert.Equal(w.T, w.Plan().Layout.Balancer.Outside, endpoint, "kubeconfigs hold it")
}
