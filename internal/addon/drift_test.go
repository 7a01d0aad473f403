package addon

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/kubeobj"
	"slipway/internal/plan"
)

func TestAnInstalledAddonListsEachObjectThatItMakesAgain(t *testing.T) {
	gone, added := settings("team", "gone"), settings("team", "added")
	it := &item{Addon: manifests("app", gone, added)}
	it.Changes = []plan.Change{kubeobj.Creation(gone), kubeobj.Creation(added)}
	p := &planner{Work: &Work{}, recorded: inventory{"app": {Objects: []kubeobj.Ref{kubeobj.RefOf(gone)}}}}
	p.Empty = true

	step := p.installSteps(t.Context(), it)[0]
	assert.Check(t, step.Itemised)
	assert.Equal(t, step.Changes[0].Detail, "missing from the cluster")
	assert.Equal(t, step.Changes[1].Detail, "", "this one is new in the file")
}
