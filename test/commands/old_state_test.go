package commands

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/reconcile"
	"slipway/test/sim"
)

func TestAStateOlderThanACopyIsRefusedButForDiagnosis(t *testing.T) {
	w := created(t, sim.Small(sim.Local, sim.Plain))
	old := w.SavedState()
	w.Do(sim.Reboot("work-1"))
	w.ReplaceState(old)

	assert.Check(t, w.Status().Healthy)
	expectText(t, "is out of date", w.Trace())
	expectRefusal(t, w, sim.Apply(), "is out of date")
	expectRefusal(t, w, sim.Reboot(), "is out of date")
}

func TestACopyThatDiffersFromTheStateIsWrittenAgain(t *testing.T) {
	w := created(t, sim.Small(sim.Local, sim.Plain))
	w.Machine("cp-1").AppendToFile(node.CopyPath, "damage")
	changes := w.Apply().Step(reconcile.FinalCopyStep).Changes
	assert.DeepEqual(t, changes, []plan.Change{{Action: plan.Update, Subject: node.CopyPath, Detail: "on cp-1"}})
	w.AssertSettled()
}

// With no control plane left, a destroy must stay possible.
func TestAStateThatCannotBeCheckedIsOnlyWarnedOf(t *testing.T) {
	w := created(t, sim.Small(sim.Local, sim.Plain))
	w.Machine("cp-1").Stop()
	expectText(t, "could not check that", w.Plan().Warnings...)
	w.Do(sim.Destroy())
	expectText(t, "could not check that", w.Trace())
	assert.Equal(t, len(w.Machines()), 0)
}
