package cli

import (
	"context"
	"runtime"

	"github.com/spf13/cobra"

	"slipway/internal/artifact"
	"slipway/internal/cluster"
	"slipway/internal/fail"
)

type bundleResult struct {
	Path     string            `json:"path"`
	Versions artifact.Versions `json:"versions"`
}

func (a *app) bundleCommand() *cobra.Command {
	var dir string
	var arches []string
	command := &cobra.Command{
		Use:     "bundle --out DIR",
		Short:   "Gather all that the cluster needs, for use without the internet",
		Example: "  slipway bundle --out bundle --arch amd64,arm64\n  slipway apply --bundle bundle",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			for _, arch := range arches {
				if arch != "amd64" && arch != "arm64" {
					return fail.Invalid.Errorf("unknown architecture %q", arch).Then("use amd64, arm64 or both")
				}
			}
			return nil
		},
		RunE: a.onCluster(cluster.Options{
			UsesArtifacts: true, WritesBundle: true, AnyCluster: true,
		}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			versions, err := c.WriteBundle(ctx, dir, arches, func(ref artifact.Ref) { a.say("adding %s", ref) })
			if err != nil {
				return err
			}
			return a.report(bundleResult{dir, versions}, func() {
				if c.Attached() {
					a.print("The bundle of add-ons is in %s.", dir)
				} else {
					a.print("The bundle for Kubernetes %s is in %s.", versions.Kubernetes, dir)
				}
			})
		}),
	}
	requireOut(command, &dir, "the bundle's folder; an existing bundle is added to")
	command.Flags().StringSliceVar(&arches, "arch", []string{runtime.GOARCH}, "the nodes' architectures")
	return command
}
