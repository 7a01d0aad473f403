package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/kube"
)

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "check",
		Short:   "Test the live cluster: pods, logs, exec, pod traffic, a Service and DNS",
		Example: "  slipway check",
		Args:    cobra.NoArgs,
		RunE: a.onCluster(cluster.Options{AnyCluster: true}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			result := struct {
				OK     bool          `json:"ok"`
				Checks []kube.Result `json:"checks"`
			}{OK: true}
			line := a.print
			if a.format == "json" {
				line = a.say
			}
			err := c.Check(ctx, func(check kube.Result) {
				check.Detail = c.Secrets().Hide(check.Detail)
				result.OK = result.OK && check.OK
				result.Checks = append(result.Checks, check)
				line("%s", checkLine(check))
			})
			if err != nil {
				return err
			}
			if err := a.report(result, func() {}); err != nil || result.OK {
				return err
			}
			return fail.Unhealthy.Errorf("cluster %s failed its check", c.Name()).Then("see slipway status")
		}),
	}
}

func checkLine(check kube.Result) string {
	verdict := map[bool]string{true: "ok", false: "FAILED"}[check.OK]
	if check.Skipped {
		verdict = "skipped"
	}
	return fmt.Sprintf("%-7s  %-11s  %s", verdict, check.Name, check.Detail)
}
