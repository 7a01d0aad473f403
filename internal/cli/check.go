package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/kube"
)

type checkResult struct {
	OK     bool          `json:"ok"`
	Checks []kube.Result `json:"checks"`
}

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "check",
		Short:   "Test the live cluster: pods, logs, exec, pod traffic, Services, DNS and the way out",
		Example: "  slipway check",
		Args:    cobra.NoArgs,
		RunE: a.onCluster(cluster.Options{AnyCluster: true}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			result := checkResult{OK: true}
			// The first failure is the likeliest cause of the others.
			var next string
			line := a.print
			if a.format == "json" {
				line = a.say
			}
			err := c.Check(ctx, func(check kube.Result) {
				check.Detail = c.Secrets().Hide(check.Detail)
				next = cmp.Or(next, check.Next)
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
			return fail.Unhealthy.Errorf("cluster %s failed its check", c.Name()).Then("%s", next)
		}),
	}
}

func checkLine(check kube.Result) string {
	verdict := map[bool]string{true: "ok", false: "FAILED"}[check.OK]
	if check.Skipped {
		verdict = "skipped"
	}
	head := fmt.Sprintf("%-7s  %-13s  ", verdict, check.Name)
	return head + strings.ReplaceAll(check.Detail, "\n", "\n"+strings.Repeat(" ", len(head)))
}
