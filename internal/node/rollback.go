package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"slipway/internal/host"
)

// putBackLimit bounds the part of a rollback that an interrupt does not stop.
const putBackLimit = time.Minute

// rollBack returns a service whose change has failed to what it was when last healthy, if Install saved that.
// The result is always an error, which starts with the cause and says what became of the service.
func (in Installer) rollBack(ctx context.Context, s *Service, cause error) error {
	// Neither a broken link nor an interrupt shows that the change is bad. The next run finishes or undoes it.
	if errors.Is(cause, host.ErrBroken) || ctx.Err() != nil && !Died(cause) {
		return cause
	}
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), putBackLimit)
	defer cancel()
	saved, err := host.Output(steady, in.Conn, script("saved", `[ ! -d "$previous/$1" ] || echo saved "$1"`, s.Name))
	if err != nil || !strings.Contains(saved, "saved "+s.Name) {
		return cause
	}
	if err = in.stopPod(steady, s); err == nil {
		err = in.Conn.Run(steady, script("roll-back", rollbackScript, s.Name, s.Unit))
	}
	// These errors are quoted and not wrapped, so that a link which breaks now does not get the change tried again.
	if err != nil {
		return fmt.Errorf("%w\n%s could not be rolled back: %s", cause, s.Name, err.Error())
	}
	err = in.awaitRecovery(ctx, s)
	if err == nil {
		err = in.Conn.Run(ctx, script("restamp", restampScript, s.Name))
	}
	if err != nil {
		return fmt.Errorf("%w\n%s was rolled back, but has not been seen healthy: %s", cause, s.Name, err.Error())
	}
	return fmt.Errorf("%w\n%s was rolled back, and is healthy again", cause, s.Name)
}

// awaitRecovery waits until a service that was rolled back answers its probe, and has passed VerifyRollback or stayed up.
func (in Installer) awaitRecovery(ctx context.Context, s *Service) error {
	if err := in.AwaitHealth(ctx, s); err != nil {
		return err
	}
	if in.VerifyRollback != nil {
		return in.VerifyRollback(ctx)
	}
	return in.Watch(ctx, s, WatchTime, nil)
}
