package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/atomicfile"
	"slipway/internal/cluster"
)

func (a *app) certsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "certs",
		Short:   "List, renew or export the cluster's certificates",
		Example: "  slipway certs list",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.certsListCommand(), a.certsRenewCommand(), a.certsExportCommand())
	return command
}

func (a *app) certsListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the CAs and each node's certificates, with their expiry",
		Example: "  slipway certs list -o json",
		Args:    cobra.NoArgs,
		RunE: a.onCluster(cluster.Options{}, func(_ context.Context, c *cluster.Cluster, _ []string) error {
			certificates, err := c.Certificates()
			if err != nil {
				return err
			}
			return a.report(certificates, func() {
				var rows [][]string
				for _, entry := range certificates {
					rows = append(rows, []string{
						cmp.Or(entry.Node, "-"), entry.Name, entry.NotAfter.Format(time.DateOnly), entry.Issuer, entry.Subject,
					})
				}
				a.out.Table([]string{"NODE", "NAME", "EXPIRES", "ISSUER", "SUBJECT"}, rows)
			})
		}),
	}
}

func (a *app) certsRenewCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "renew",
		Short: "Issue every node's certificates again, and restart what uses them",
		Long: "Issue every node's certificates again, with new keys, and restart what uses them, one node at a time.\n" +
			"It needs only SSH, so it also brings back a cluster whose certificates have expired.",
		Example: "  slipway certs renew",
		Args:    cobra.NoArgs,
		RunE: a.onCluster(cluster.Options{UsesArtifacts: true, Write: true}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			return a.carryOut(ctx, c.PlanRenewal, "ready", a.asking(ctx, "Renew the certificates?"))
		}),
	}
	a.addSkipUnreachable(command)
	return command
}

func (a *app) certsExportCommand() *cobra.Command {
	var dir string
	command := &cobra.Command{
		Use:     "export --out DIR",
		Short:   "Write each node's certificates and keys, and the CAs' certificates",
		Example: "  slipway certs export --out pki && openssl verify -CAfile pki/ca.crt pki/work-1/kubelet.crt",
		Args:    cobra.NoArgs,
		RunE: a.onCluster(cluster.Options{}, func(_ context.Context, c *cluster.Cluster, _ []string) error {
			certificates, err := c.Certificates()
			if err != nil {
				return err
			}
			var written []string
			for _, entry := range certificates {
				stem := filepath.Join(dir, filepath.FromSlash(entry.Path()))
				if err := os.MkdirAll(filepath.Dir(stem), 0o700); err != nil {
					return err
				}
				for _, file := range [][2]string{{stem + ".crt", entry.Pair.Cert}, {stem + ".key", entry.Pair.Key}} {
					if file[1] == "" {
						continue
					}
					if err := atomicfile.Write(file[0], []byte(file[1])); err != nil {
						return err
					}
					written = append(written, file[0])
				}
			}
			return a.reportFiles(dir, written)
		}),
	}
	requireOut(command, &dir, "the folder to write to")
	return command
}
