package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/plan"
)

// standstill is the cluster's present shape, for a command that changes only keys.
type standstill struct {
	stage    stage
	machines []plan.Step
	warnings []string
}

// standstill refuses while the file has nodes or versions that are not applied.
func (c *Cluster) standstill(ctx context.Context) (at standstill, err error) {
	if err := cmp.Or(c.refuseMidRestore(), c.mustExist()); err != nil {
		return at, err
	}
	if err := Validate(c.config, c.options.Now()); err != nil {
		return at, err
	}
	provided, err := c.observeProvided(ctx)
	if err != nil {
		return at, err
	}
	at.warnings = c.reviewWorkers(ctx, provided)
	at.stage.layout = c.withAdopted(provided)
	if err := c.refuseUnsafeShape(at.stage.layout); err != nil {
		return at, err
	}
	if at.stage.versions, err = c.resolveVersions(ctx); err != nil {
		return at, err
	}
	if pending := c.ledger.read().unapplied(provided, at.stage.versions); len(pending) > 0 {
		return at, fail.Refused.Errorf("the file has changes that are not applied: %s", strings.Join(pending, ", ")).
			Then("run slipway apply, or undo the edit")
	}
	// Under an expired CA, apply could not finish it.
	if r := c.ledger.read(); r.upgrading() && !r.Secrets.ExpiredCA(c.options.Now()) {
		return at, fail.Refused.Errorf("an upgrade is unfinished").Then("run slipway apply, which also renews any certificate that is due")
	}
	at.machines, err = c.planMachines(ctx)
	return at, err
}

func (r *record) unapplied(provided *infra.Layout, versions artifact.Versions) (pending []string) {
	gone := writable(r.Nodes)
	for _, n := range provided.Nodes {
		delete(gone, n.Name)
		recorded, known := r.Nodes[n.Name]
		// An unusable host's own trouble is the thing to report.
		if !known && provided.Machines[n.Name].Status == infra.Unusable {
			return nil
		}
		if !known || n.Has(config.Etcd) && !recorded.HoldsData {
			pending = append(pending, "adding "+n.Name)
		}
		if machine := provided.Machines[n.Name]; machine.Outdated != "" && machine.Status != infra.Running {
			pending = append(pending, "replacing "+n.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		if gone[name].Joined == (joinedRecord{}) {
			pending = append(pending, "removing "+name)
		}
	}
	if versions != r.Versions {
		pending = append(pending, "other versions")
	}
	return pending
}

// spareSilentWorkers goes on without the workers that do not answer, once certificates have expired:
// removing one takes the API, which is away until this has run. They stay in the record.
func (c *Cluster) spareSilentWorkers(ctx context.Context, at *standstill) {
	if !c.expired() {
		return
	}
	layout := at.stage.layout
	var workers []string
	for _, n := range layout.Nodes {
		if status := layout.Machines[n.Name].Status; !n.Has(config.ControlPlane) && !n.Has(config.Etcd) && (status == infra.Running || status == infra.Unusable) {
			workers = append(workers, n.Name)
		}
	}
	for i, silent := range c.silent(ctx, workers) {
		if silent {
			layout.Nodes = slices.DeleteFunc(layout.Nodes, func(n config.Node) bool { return n.Name == workers[i] })
			at.warnings = append(at.warnings, workers[i]+" does not answer, so it is left out; afterwards bring it back or remove it, and run slipway apply")
		}
	}
}
