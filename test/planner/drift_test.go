package planner

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/test/sim"
)

// condition is what has happened to one service since the last apply.
type condition string

const (
	intact  condition = "intact"
	edited  condition = "edited"
	stopped condition = "stopped"
	// outdated is a service whose programs are not the file's.
	outdated condition = "outdated"
)

// drift is what has happened to each service, by the ID of its step.
type drift struct {
	conditions map[string]condition
	// inUse holds those that have drifted and still work, and down those that do not.
	inUse, down map[string]bool
}

// drawDrift puts each service in one of the conditions.
func drawDrift(w *sim.World, f *sim.File, random *rand.Rand, choices ...condition) drift {
	d := drift{map[string]condition{}, map[string]bool{}, map[string]bool{}}
	for _, n := range nodesOf(f) {
		m := w.Machine(n.name)
		for _, service := range m.Services() {
			drawn := pick(random, choices...)
			if drawn == outdated && !m.ReplacePrograms(service) {
				drawn = edited
			}
			switch drawn {
			case edited:
				m.Unstamp(service)
			case stopped:
				m.StopService(service)
			}
			d.conditions[n.step(service)] = drawn
		}
	}
	w.Wait(30 * time.Second)
	for _, n := range nodesOf(f) {
		m := w.Machine(n.name)
		for _, service := range m.Services() {
			id := n.step(service)
			d.inUse[id] = d.conditions[id] != intact && m.Healthy(service)
		}
	}
	for id, drawn := range d.conditions {
		d.down[id] = drawn != intact && !d.inUse[id]
	}
	return d
}

// changed returns those of the services' steps that the drift calls for.
func (d drift) changed(ids ...string) []string {
	return slices.DeleteFunc(ids, func(id string) bool { return !d.inUse[id] && !d.down[id] })
}

func TestDriftIsRepairedWithoutLosingService(t *testing.T) {
	eachShape(t, distributions, func(t *testing.T, f *sim.File, random *rand.Rand) {
		w := created(t, f)
		for _, choices := range [][]condition{
			{intact, edited, edited},
			{intact, intact, edited, edited, edited, stopped},
			{intact, edited, stopped},
		} {
			d := drawDrift(w, f, random, choices...)
			g := graphOf(t, w.Apply())
			for id, drawn := range d.conditions {
				assert.Equal(t, g.Has(id), drawn != intact, id)
			}
			checkEtcdRestarts(g, f, d)
			checkRestartOrder(g, f, d, distro.Etcd)
			checkRestartOrder(g, f, d, distro.APIServer)
			w.Wait(time.Minute)
		}
		w.AssertSettled()
	})
}

// checkEtcdRestarts covers the API servers that are stopped while the member beside them restarts.
func checkEtcdRestarts(g graph, f *sim.File, d drift) {
	stopsAPIServer := plan.Change{Action: plan.Restart, Subject: distro.APIServer, Detail: "stopped while etcd restarts"}
	othersServe := len(nodesWith(f, config.ControlPlane)) > 1 && len(nodesWith(f, config.Etcd)) > 2
	for _, n := range nodesWith(f, config.Etcd) {
		id := n.step(distro.Etcd)
		if !g.Has(id) {
			continue
		}
		runsAPIServer := n.has(config.ControlPlane) && d.conditions[n.step(distro.APIServer)] != stopped
		stops := slices.Contains(g.Step(id).Changes, stopsAPIServer)
		assert.Equal(g.t, stops, d.inUse[id] && runsAPIServer && othersServe, id)
		if !stops {
			continue
		}
		for _, user := range d.changed(n.step(distro.APIServer), n.step(distro.Scheduler), n.step(distro.ControllerManager)) {
			g.assertWaits(user, id)
		}
	}
}

// checkRestartOrder demands that the instances which are down come back first, and that the others restart one at a time.
func checkRestartOrder(g graph, f *sim.File, d drift, component string) {
	for _, a := range nodesWith(f, roleOf[component]) {
		for _, b := range nodesWith(f, roleOf[component]) {
			one, other := a.stepFor(component), b.stepFor(component)
			switch {
			case d.inUse[one] && d.inUse[other]:
				g.assertApart(one, other)
			case d.inUse[one] && d.down[other]:
				g.assertWaits(one, other)
			case d.down[one] && g.Has(other):
				assert.Assert(g.t, !g.waits(one, other), "%s is down, yet waits for %s", one, other)
			}
		}
	}
}

func TestACrashingServiceIsInThePlan(t *testing.T) {
	w := created(t, sim.HighlyAvailable(sim.Local, sim.Plain))
	w.Machine("work-2").Crash(distro.Kubelet)
	w.Wait(time.Minute)

	p := w.Apply()
	p.AssertOrder("node/work-2/kubelet", reconcile.ReadyStep)
	assert.Assert(t, !p.Has("node/work-1/kubelet"))
	w.AssertSettled()
}

func TestEtcdIsNeverStartedEmpty(t *testing.T) {
	for _, distribution := range distributions {
		w := created(t, sim.HighlyAvailable(sim.Local, distribution))
		w.Machine("cp-2").LoseEtcdData()
		assertRefused(t, w, sim.Apply(), "cp-2: the data of etcd", "will not start it empty")

		w.Machine("cp-3").Delete()
		assertRefused(t, w, sim.Apply(), "cp-3: the data of etcd")
	}
}
