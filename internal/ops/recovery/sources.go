package recovery

import (
	"cmp"
	"context"
	"slices"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/host"
	"slipway/internal/node"
	"slipway/internal/observe"
	"slipway/internal/ops"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/wait"
)

// Source is a machine that was asked about a cluster whose state is lost.
type Source struct {
	config.Node
	// evidence is nil for one that could not be read, and trouble says why.
	evidence *node.Evidence
	trouble  error
}

// ReadSource asks one machine. run runs a command there as root.
func ReadSource(ctx context.Context, n config.Node, run func(context.Context, host.Cmd) error) Source {
	evidence, err := node.ReadEvidence(ctx, run, distro.Etcd, base.CAPath(pki.ClusterCA), base.CAPath(pki.EtcdCA))
	return Source{Node: n, evidence: evidence, trouble: err}
}

// readSources asks each of the file's machines, through the provider's console, since the login key is lost with the state.
func readSources(ctx context.Context, env *ops.Env) ([]Source, error) {
	look, err := env.Observer().Machines(ctx, observe.Query{})
	if err != nil {
		return nil, err
	}
	sources, _ := wait.Map(look.Provided.Nodes, func(n config.Node) (Source, error) {
		if trouble := look.Provided.Machines[n.Name].Trouble; trouble != nil {
			return Source{Node: n, trouble: trouble}, nil
		}
		return ReadSource(ctx, n, look.Provider.Console(n.Name)), nil
	})
	return sources, context.Cause(ctx)
}

// Copy returns the machine's copy of the state, or nil if it has none. Only a control plane is believed.
func (s Source) Copy() (*record.Copy, error) {
	if s.trouble != nil || s.evidence.Copy == nil || !s.Has(config.ControlPlane) {
		return nil, s.trouble
	}
	return record.DecodeCopy(s.evidence.Copy, s.evidence.Serial)
}

// HeldCopy is a copy of the state, and the control plane that holds it.
type HeldCopy struct {
	Holder string
	*record.Copy
}

// Newest returns the copy that descends from the most others. Among equals, it is the one that was saved most often.
func Newest(copies []HeldCopy) HeldCopy {
	ancestors := func(candidate HeldCopy) (count int) {
		for _, other := range copies {
			if candidate.State.DescendsFrom(other.State.Revision()) {
				count++
			}
		}
		return count
	}
	return slices.MaxFunc(copies, func(a, b HeldCopy) int {
		return cmp.Or(cmp.Compare(ancestors(a), ancestors(b)), cmp.Compare(a.State.Serial, b.State.Serial))
	})
}
