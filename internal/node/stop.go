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
	err := in.Conn.Run(ctx, script("stop", unitsScript+`rm -f -- "$wants/$1" && stop "$1"`, s.Unit))
	if err != nil || s.Halt == nil {
		return err
	}
	return in.Conn.Run(ctx, host.Command(s.Halt...))
}
