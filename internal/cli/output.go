package cli

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh/knownhosts"

	"slipway/internal/cluster"
	"slipway/internal/fail"
)

func (a *app) outputCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "output [endpoint|uid|caCertificate|hostKeys|deployKey|joinToken]",
		Short:     "Print the cluster's endpoint, addresses, host keys and deploy key",
		Example:   "  slipway output -o json\n  slipway output hostKeys >> ~/.ssh/known_hosts",
		ValidArgs: []string{"endpoint", "uid", "caCertificate", "hostKeys", "deployKey", "joinToken"},
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		RunE: a.onCluster(cluster.Options{AnyCluster: true}, func(_ context.Context, c *cluster.Cluster, args []string) error {
			out, err := c.Outputs()
			if err != nil {
				return err
			}
			var rows [][]string
			var knownHosts []string
			machines := out.Nodes
			if out.Bastion != nil {
				machines = append(machines, *out.Bastion)
			}
			for _, n := range machines {
				rows = append(rows, []string{n.Name, joinRoles(n.Roles), n.Address, n.HostKey})
				knownHosts = append(knownHosts, knownhosts.Normalize(net.JoinHostPort(n.Address, strconv.Itoa(cmp.Or(n.Port, 22))))+" "+n.HostKey)
			}
			if len(args) == 1 {
				value := map[string]string{
					"endpoint": out.Endpoint, "uid": out.UID, "caCertificate": out.CACertificate, "hostKeys": strings.Join(knownHosts, "\n"),
					"deployKey": out.DeployKey, "joinToken": c.AgentToken(),
				}[args[0]]
				if value == "" && args[0] == "joinToken" {
					return fail.Invalid.Errorf("this cluster's distribution has no lasting token").Then("slipway join-token makes one that expires")
				}
				if value == "" {
					return fail.Invalid.Errorf("cluster %s has no %s", out.Name, args[0]).Then("slipway output prints all that it has")
				}
				return a.report(value, func() { a.print("%s", strings.TrimSpace(value)) })
			}
			return a.report(out, func() {
				a.print("name      %s\nuid       %s\nendpoint  %s\n", out.Name, out.UID, out.Endpoint)
				if out.DeployKey != "" {
					a.print("deploy key\n%s\n", out.DeployKey)
				}
				if rows != nil {
					a.out.Table([]string{"NODE", "ROLES", "ADDRESS", "HOST KEY"}, rows)
				}
			})
		}),
	}
}
