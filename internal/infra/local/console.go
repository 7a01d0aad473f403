package local

import (
	"context"
	"fmt"

	"slipway/internal/host"
)

// Console implements infra.Console. It goes by the cluster's name, since the UID is lost with the state.
func (p *Provider) Console(machine string) func(context.Context, host.Cmd) error {
	return func(ctx context.Context, cmd host.Cmd) error {
		c := p.found[p.containerName(machine)]
		if !c.runs() || c.Config.Labels[clusterLabel] != p.Config.Name {
			return fmt.Errorf("container %s is not running", p.containerName(machine))
		}
		return p.engine.run(ctx, nil, cmd.Stdout, append([]string{"exec", c.ID}, cmd.Argv...)...)
	}
}
