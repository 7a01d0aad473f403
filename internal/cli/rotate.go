package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

const loginKey = "login-key"

func (a *app) rotateCommand() *cobra.Command {
	kinds := []string{string(pki.CAs), string(pki.ServiceAccount), string(pki.Encryption), loginKey}
	command := &cobra.Command{
		Use:   "rotate " + strings.Join(kinds, "|"),
		Short: "Replace the CAs, the service account key, the key that encrypts Secrets or the SSH login key",
		Long: "Replace the CAs, the service account key, the key that encrypts Secrets or slipway's SSH login key, in three stages:\n" +
			"trust both, switch to the new, drop the old. If it is cut short, the same command goes on from the stage that it had reached.",
		Example:   "  slipway rotate ca && slipway kubeconfig --merge",
		ValidArgs: kinds,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 && slices.Contains(kinds, strings.ToLower(args[0])) {
				return nil
			}
			return fail.Invalid.Errorf("rotate needs to know which keys to replace").Then("name one of %s", strings.Join(kinds, ", "))
		},
		RunE: a.onCluster(cluster.Options{UsesArtifacts: true, Write: true}, func(ctx context.Context, c *cluster.Cluster, args []string) error {
			kind := pki.Kind(strings.ToLower(args[0]))
			rotation := func(ctx context.Context) (*plan.Plan, error) { return c.PlanRotation(ctx, kind) }
			if kind == loginKey {
				rotation = c.PlanLoginRotation
			}
			return a.carryOut(ctx, rotation, "ready", a.asking(ctx, "Carry out this rotation?"))
		}),
	}
	a.addSkipUnreachable(command)
	return command
}
