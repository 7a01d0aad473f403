package cli

import (
	"context"

	"github.com/spf13/cobra"

	"slipway/internal/state"
)

// unlockResult is the JSON form of unlock's result. Without a lock, it has no holder.
type unlockResult struct {
	Cluster    string        `json:"cluster"`
	State      string        `json:"state"`
	Unlocked   bool          `json:"unlocked"`
	Holder     *state.Holder `json:"holder,omitempty"`
	AgeSeconds *float64      `json:"ageSeconds,omitempty"`
}

func (a *app) unlockCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "unlock",
		Short:   "Break the lock that a dead run left on a state in a bucket",
		Example: "  slipway unlock",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			store := state.Open(cfg.State, cfg.Name).WithKeyring(a.keyring)
			holder, err := store.Holder(ctx)
			if err != nil {
				return err
			}
			result := unlockResult{Cluster: cfg.Name, State: store.Location(), Holder: holder}
			if holder == nil {
				return a.report(result, func() {
					a.print("%s is not locked.", result.State)
					if cfg.State.S3 == nil {
						a.print("The lock on a file ends with its process, so it never needs breaking.")
					}
				})
			}
			a.say("%s is locked by %s.", result.State, holder)
			a.say("If that run is alive, it goes on changing the cluster until its next save, which fails.")
			if err := a.confirm(ctx, "Break the lock?"); err != nil {
				return err
			}
			if err := store.BreakLock(ctx, holder); err != nil {
				return err
			}
			result.Unlocked = true
			result.AgeSeconds = new(holder.Age().Seconds())
			return a.report(result, func() { a.print("Unlocked %s.", result.State) })
		}),
	}
}
