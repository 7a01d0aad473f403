package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/report"
	"slipway/internal/ui"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show the health of nodes, etcd, certificates and add-ons",
		Example: "  slipway status\n  slipway status -o json",
		Args:    cobra.NoArgs,
		RunE: a.onCluster(cluster.Options{AnyCluster: true}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			status, err := c.Status(ctx)
			if err != nil {
				return err
			}
			status.Rewrite(func(text string) string { return a.forThisCluster(c.Secrets().Hide(text)) })
			if err := a.report(status, func() { a.printStatus(status) }); err != nil || status.Healthy {
				return err
			}
			return fail.Unhealthy.Errorf("cluster %s has %s", status.Name, ui.Count(len(status.Causes), "problem")).
				Then("%s", status.Causes[0].Next)
		}),
	}
}

func (a *app) printStatus(status *report.Status) {
	health := map[bool]string{true: "healthy", false: "unhealthy"}
	endpoint := cmp.Or(status.Endpoint, "an address that is not known yet")
	a.print("Cluster %s is %s: Kubernetes %s at %s\n", status.Name, health[status.Healthy], status.Versions.Kubernetes, endpoint)
	var rows [][]string
	for _, n := range status.Nodes {
		ready := string(n.Readiness)
		if n.Cordoned {
			ready += ",SchedulingDisabled"
		}
		member := "-"
		switch {
		case n.Etcd == nil:
		case n.Etcd.Leader:
			member = n.Etcd.Version + " leader"
		case n.Etcd.Learner:
			member = n.Etcd.Version + " learner"
		default:
			member = n.Etcd.Version + " follower"
		}
		rows = append(rows, []string{n.Name, joinRoles(n.Roles), n.Address, string(n.Machine), ready, cmp.Or(n.Version, "-"), member})
	}
	if rows != nil {
		a.out.Table([]string{"NODE", "ROLES", "ADDRESS", "MACHINE", "STATUS", "VERSION", "ETCD"}, rows)
		a.print("")
	}
	a.printEtcd(status.Nodes)
	for _, addon := range status.Addons {
		a.print("Add-on %s is %s.", addon.Name, strings.TrimSuffix(health[addon.Healthy]+", at "+addon.Detail, ", at "))
	}
	if first := status.FirstExpiry; first.Certificate != "" {
		a.print("The first certificate to expire is %s, on %s.", first.Certificate, first.NotAfter.Format(time.DateOnly))
	}
	a.printLastBackup(status)
	for _, warning := range status.Warnings {
		a.print("warning: %s", warning)
	}
	for _, problem := range status.Problems {
		a.print("problem: %s", strings.ReplaceAll(problem, "\n", "\n  "))
	}
}

func joinRoles(roles []config.Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return strings.Join(names, ",")
}
