package planner

import (
	"math/rand/v2"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/reconcile"
	"slipway/test/sim"
)

func TestRebootsTakeTurnsAndAreNeverRepeated(t *testing.T) {
	eachShape(t, distributions, func(t *testing.T, f *sim.File, random *rand.Rand) {
		f.MaxUnavailable = 1 + random.IntN(3)
		w := created(t, f)
		nodes := nodesOf(f)

		g := graphOf(t, preview(t, w, sim.Reboot()))
		g.assertTurns(f)
		for _, n := range nodes {
			g.assertWaits(n.step("reboot"), reconcile.StateStep)
			podsHaveRoom := len(nodesWith(f, config.Worker)) > 1 || !n.has(config.Worker)
			if n.hasKubelet() && podsHaveRoom {
				g.assertWaits(n.step("reboot"), n.step("drain"))
			}
			for _, other := range nodes {
				if !n.isWorkerOnly() {
					g.assertApart(n.step("reboot"), other.step("reboot"))
				}
			}
		}

		killIn(t, w, sim.Reboot(), pick(random, nodes...).step("reboot"))
		w.Wait(2 * time.Minute)
		due := map[string]bool{}
		for _, n := range nodes {
			due[n.name] = w.Machine(n.name).Boots() == 1
		}
		g = graphOf(t, w.Do(sim.Reboot())[0])
		for _, n := range nodes {
			assert.Equal(t, g.Has(n.step("reboot")), due[n.name], n.name)
			back := n.step("uncordon")
			if !g.Has(back) {
				back = n.step("ready")
			}
			g.assertWaits("cluster/rebooted", back)
			assert.Equal(t, w.Machine(n.name).Boots(), 2, n.name)
			assert.Equal(t, w.SavedState().Nodes[n.name].Rebooting, "")
		}
	})
}
