package local

import "context"

// Reboot implements infra.Rebooter. Pods outlast systemd's shutdown, so the engine ends them after a while.
func (p *Provider) Reboot(ctx context.Context, machine string) error {
	return p.engine.change(ctx, "restart", "-t", "10", p.Ledger.Read().Machines[machine].ID)
}
