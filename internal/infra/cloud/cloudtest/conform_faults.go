package cloudtest

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/infra"
	"slipway/internal/infra/infratest"
	"slipway/internal/plan"
)

// faultScenarios are what has gone wrong for the users of other installers. The case of prod, prod-2 and a foreign server
// is among those of every provider.
func faultScenarios() []scenario {
	return []scenario{
		{"a recycled address is pinned to the new server's key", recycledAddress},
		{"a foreign server that takes a server's name and address is not trusted", impostor},
		{"destroy keeps a volume with the cluster's labels and lists it", keptVolume},
		{"destroy removes ours first and names someone else's load balancer", foreignBalancer},
		{"60 servers at 25 a page are all seen", sixtyServers},
		{"a late reply and then 429s make one server in a bounded number of calls", lateThenLimited},
		{"a passing 429 or 503 is waited out", passingTrouble},
	}
}

func recycledAddress(w *World) {
	w.Apply()
	node, old := w.Node("work-1"), w.Guest("work-1")
	oldKey := w.Store.Read().Machines[node].HostKey
	w.Fake.DeleteServer(old.Name)
	w.Apply()
	fresh, pinned := w.Guest("work-1"), w.Store.Read().Machines[node]
	assert.Equal(w.T, fresh.Public, old.Public, "the fake did not recycle the address")
	assert.Check(w.T, pinned.ID == fresh.ID && pinned.ID != old.ID && pinned.HostKey != oldKey)
	assert.Equal(w.T, pinned.HostKey, w.platform.hosts[fresh.ID].served)
	assert.Check(w.T, InjectedKey(fresh.UserData) != InjectedKey(old.UserData), "a key that pods could read was injected again")
}

func impostor(w *World) {
	w.Apply()
	w.Fake.DeleteServer("prod-work-1")
	w.Fake.AddServer("prod-work-1")
	w.AssertRefused("prod-work-1")
	foreign := w.Guest("work-1").ID
	w.Destroy()
	assert.DeepEqual(w.T, w.Platform.Machines(), map[string]string{"prod-work-1": foreign})
}

func keptVolume(w *World) {
	w.Pools[1].Count = 2
	w.Apply()
	w.Fake.AddVolume("prod-work-1", "pvc-first")
	w.Fake.AddVolume("prod-work-2", "pvc-second")
	w.Pools[1].Count = 1
	w.Apply()
	listed := w.Destroy().Text()
	w.AssertInventory([]string{"volume pvc-first", "volume pvc-second"})
	assert.Check(w.T, cmp.Contains(listed, "pvc-first"))
	assert.Check(w.T, cmp.Contains(listed, "pvc-second"))
}

func foreignBalancer(w *World) {
	w.Pools[0].Count = 3
	w.Apply()
	w.Fake.AddBalancer("prod-work-1", "ingress")
	started := time.Now()
	planned, err := w.TryDestroy()
	assert.Check(w.T, cmp.Contains(planned.Text(), "ingress"), "it goes on costing money")
	// Not every cloud keeps a network that a load balancer is on.
	if len(w.Names("network")) > 0 {
		assert.ErrorContains(w.T, err, "ingress")
	}
	assert.Check(w.T, time.Since(started) < 15*time.Minute, "destroy hung")
	assert.DeepEqual(w.T, w.Names("load balancer"), []string{"ingress"})
	assert.Check(w.T, cmp.Len(w.Fake.Guests(), 0))
	w.Fake.DeleteBalancer("ingress")
	w.Destroy()
	w.AssertInventory(nil)
}

func sixtyServers(w *World) {
	w.Pools[1].Count = 59
	w.Apply()
	guests, groups := w.Fake.Guests(), map[string]int{}
	assert.Equal(w.T, len(guests), 60)
	w.T.Logf("60 servers took %d calls, with a second plan", len(w.Transport.Calls()))
	for _, guest := range guests[1:] {
		groups[guest.Group]++
	}
	for name, size := range groups {
		assert.Check(w.T, name != "" && size <= w.properties().GroupSize*len(w.Config().Provider.Cloud().Locations), "group %q holds %d", name, size)
	}
	w.Destroy()
	w.AssertInventory(nil)
}

func lateThenLimited(w *World) {
	w.Apply()
	w.Pools[1].Count = 2
	step, late, limited := infra.MachineStep(w.Node("work-2")), false, 0
	w.Transport.Inject(func(call Call) Fault {
		switch {
		case late:
			limited++
			return Fault{Status: http.StatusTooManyRequests}
		case createsServer(call) && infratest.StepOf(call.Context) == step:
			late = true
		}
		return Fault{Late: late}
	})
	_, err := w.TryApply()
	failed, ok := errors.AsType[*plan.StepError](err)
	assert.Assert(w.T, late && ok && failed.Step == step, "want the create to give up, got: %v", err)
	assert.Check(w.T, 1 < limited && limited <= 50, "%d calls met a 429", limited)
	calls := w.Transport.Calls()
	calls = calls[len(calls)-limited:]
	assert.Check(w.T, calls[limited-1].At.Sub(calls[0].At) >= time.Duration(limited-1)*time.Second/2, "the retries did not back off")
	assert.Check(w.T, !slices.ContainsFunc(calls, createsServer), "the create was sent again before a look had succeeded")

	w.Transport.Inject(nil)
	made := w.Guest("work-2").ID
	w.Apply()
	assert.DeepEqual(w.T, w.Names("server"), []string{"prod-cp-1", "prod-work-1", "prod-work-2"})
	assert.Equal(w.T, w.Guest("work-2").ID, made)
}

func createsServer(call Call) bool {
	return call.Changes && slices.ContainsFunc([]string{"/servers", "/linode/instances", "RunInstances"}, func(suffix string) bool {
		return strings.HasSuffix(call.Operation, suffix)
	})
}

func passingTrouble(w *World) {
	w.Pools = FullPools()
	seen := map[string]int{}
	w.Transport.Inject(func(call Call) Fault {
		seen[call.Operation]++
		return Fault{Status: map[int]int{1: http.StatusTooManyRequests, 2: http.StatusServiceUnavailable}[seen[call.Operation]]}
	})
	w.Apply()
	assert.Equal(w.T, len(w.Fake.Guests()), 6)
	w.Destroy()
	w.AssertInventory(nil)
}
