package cli

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/fail"
	"slipway/internal/plan"
)

func TestDataIsDeletedOnlyByName(t *testing.T) {
	p := &plan.Plan{Removes: []string{"namespace/a", "namespace/b", "work-1"}, Groups: map[string]string{"namespace/a": "addon/x", "namespace/b": "addon/x"}}
	for _, c := range []struct {
		allowed []string
		refused string
	}{
		{nil, "namespace/a, namespace/b, work-1"},
		{[]string{"", "addon/y", "namespace", "a"}, "namespace/a, namespace/b, work-1"},
		{[]string{"addon/x"}, "work-1"},
		{[]string{"namespace/a", "work-1"}, "namespace/b"},
		{[]string{"Namespace/a", " namespace/b", "work-1"}, ""},
		{[]string{"addon/x", "work-1"}, ""},
	} {
		err := refuseRemovals(p, c.allowed)
		if c.refused == "" {
			assert.Check(t, err)
			continue
		}
		assert.Check(t, cmp.Error(err, "this plan deletes "+c.refused+" and all data there, so nothing was changed\nnext: if that is meant, pass --allow-remove namespace/a,namespace/b,work-1"))
		assert.Check(t, cmp.Equal(fail.KindOf(err), fail.Refused))
	}
}

func TestManyRemovalsAreAdvisedByTheirAddons(t *testing.T) {
	p := &plan.Plan{
		Removes: []string{"namespace/a", "namespace/b", "namespace/c", "namespace/d", "work-1"},
		Groups:  map[string]string{"namespace/a": "addon/y", "namespace/b": "addon/x", "namespace/c": "addon/y", "namespace/d": "addon/x"},
	}
	assert.ErrorContains(t, refuseRemovals(p, nil), "--allow-remove addon/x,addon/y,work-1")
	assert.NilError(t, refuseRemovals(p, []string{"addon/x", "addon/y", "work-1"}))
}
