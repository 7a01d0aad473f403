package planner

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/kubeobj"
	"slipway/test/sim"
)

func TestEveryPlanThatDrainsNamesItsObstacles(t *testing.T) {
	for name, c := range map[string]struct {
		edit    func(*sim.File)
		command sim.Command
	}{
		"upgrade":              {func(f *sim.File) { f.Version = "1.36" }, sim.Apply()},
		"removal":              {func(f *sim.File) { f.Pool("work").Count-- }, sim.Apply()},
		"outdated machine":     {func(f *sim.File) { f.Pool("work").Type = "cx33" }, sim.Apply()},
		"replace":              {func(*sim.File) {}, sim.Replace("work-2")},
		"replace's next round": {func(*sim.File) {}, sim.Replace("work-1", "work-2")},
		"reboot":               {func(*sim.File) {}, sim.Reboot()},
	} {
		t.Run(name, func(t *testing.T) {
			f := sim.Small(sim.Cloud, sim.Plain)
			f.Pool("work").Count = 2
			w := created(t, f)
			c.edit(f)
			w.SetFile(f.String())
			obstacle := kubeobj.DrainObstacle{Nodes: []string{"work-2"}, Cause: "a cause", Remedy: "a remedy"}
			w.SetDrainObstacles(obstacle)
			assert.Check(t, cmp.Contains(warningsOf(preview(t, w, c.command)), "the drain of work-2 may be held up: a cause; a remedy"))

			obstacle.Certain = true
			w.SetDrainObstacles(obstacle)
			assertRefused(t, w, c.command, "work-2: a cause", "fix: a remedy")
		})
	}
}

func TestObstacleOnANodeThatIsNotDrained(t *testing.T) {
	f := sim.HighlyAvailable(sim.Hosts, sim.Plain)
	w := created(t, f)
	w.SetDrainObstacles(kubeobj.DrainObstacle{Nodes: []string{"work-2"}, Cause: "a cause", Certain: true})
	assert.Check(t, cmp.Equal(warningsOf(preview(t, w, sim.Reboot("work-1"))), ""))

	f.SetFlag("scheduler", "v", "2")
	w.SetFile(f.String())
	w.Apply()
}

func TestObstacleDoesNotKeepEtcdFull(t *testing.T) {
	f := sim.HighlyAvailable(sim.Hosts, sim.Plain)
	w := created(t, f)
	w.SetDrainObstacles(kubeobj.DrainObstacle{Nodes: []string{"work-2"}, Cause: "a cause", Certain: true})
	fill(t, w, quota/2)
	w.Edit(`"1.35"`, `"1.36"`)
	assertRefused(t, w, sim.Apply(), "first run slipway apply with the present versions")

	f.Pool("work").Count--
	w.SetFile(f.String())
	p := preview(t, w, sim.Apply())
	p.AssertOrder(clearAlarm, "shrink:node/work-2/drain")
	assert.Check(t, cmp.Contains(warningsOf(p), "a cause"))
}
