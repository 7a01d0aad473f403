package observe

import (
	"context"
	"fmt"
	"slices"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/plan"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// SkipIfAsked calls Skip for every node, if the user has passed --skip-unreachable.
func (o *Observer) SkipIfAsked(ctx context.Context, inv *model.Inventory) {
	if o.SkipUnreachable {
		o.Skip(ctx, inv, func(config.Node) bool { return true })
	}
}

// Skip notes in the inventory which of the chosen nodes are stopped or cannot be read. The command then leaves those as they are.
// Only a recorded node can be skipped, and not one whose machine is gone, since that cannot come back by itself.
func (o *Observer) Skip(ctx context.Context, inv *model.Inventory, chosen func(config.Node) bool) {
	layout := inv.Layout(o.Spec)
	candidates := slices.DeleteFunc(layout.Nodes, func(n config.Node) bool {
		return !chosen(n) || !inv.State.HasNode(n.Name) || inv.State.Nodes[n.Name].HalfRemoved || inv.IsSkipped(n.Name)
	})
	troubles := wait.Errors(candidates, func(n config.Node) error {
		machine := layout.Machines[n.Name]
		if machine.Status == infra.Stopped {
			return model.ErrNotRunning
		}
		_, err := o.facts(ctx, inv, n.Name, machine, remote.RunningLogin)
		return err
	})
	for i, trouble := range troubles {
		if trouble != nil {
			skip(inv, candidates[i].Name, trouble)
		}
	}
}

// skip notes the node as skipped. It describes the machine as it last was, so that its absence changes nothing on the other nodes.
func skip(inv *model.Inventory, name string, trouble error) {
	if inv.Skipped == nil {
		inv.Skipped = map[string]error{}
	}
	inv.Skipped[name] = trouble

	machine, provided := inv.Provided.Machines[name]
	if !provided {
		return
	}
	machine.Outdated = ""
	if machine.PublicAddress == plan.Unknown {
		machine.PublicAddress = inv.State.Infra.Machines[name].Address
	}
	// One kube-proxy DaemonSet must suit every node's kernel.
	if live := inv.APINodes[name]; live != nil {
		_, _ = fmt.Sscanf(live.Status.NodeInfo.KernelVersion, "%d.%d", &machine.Expected.KernelMajor, &machine.Expected.KernelMinor)
	}
	inv.Provided.Machines[name] = machine
}
