package node

import (
	"context"

	"slipway/internal/host"
)

// Stop ends a service gracefully, and keeps it from starting at boot. The next Install starts it again.
func (in Installer) Stop(ctx context.Context, s *Service) error {
	if s.Unit == "" {
		return in.stopPod(ctx, s)
	}
	return in.stopUnit(ctx, s, script("stop", unitsScript+`rm -f -- "$wants/$1" && stop "$1"`, s.Unit))
}

// StopUntilBoot is Stop for a unit that must still start at boot.
func (in Installer) StopUntilBoot(ctx context.Context, s *Service) error {
	return in.stopUnit(ctx, s, script("stop-until-boot", unitsScript+`stop "$1"`, s.Unit))
}

// stopUnit runs the command that stops the unit, and then ends what the unit leaves running.
func (in Installer) stopUnit(ctx context.Context, s *Service, stop host.Cmd) error {
	if err := in.Conn.Run(ctx, stop); err != nil || s.Halt == nil {
		return err
	}
	return in.Conn.Run(ctx, host.Command(s.Halt...))
}
