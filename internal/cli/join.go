package cli

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/firstboot"
	"slipway/internal/host"
	"slipway/internal/ops/join"
)

// maxJoinTTL is short because a token's holder can pass for any node.
const maxJoinTTL = 24 * time.Hour

func addJoinTTL(command *cobra.Command, ttl *time.Duration) {
	command.Flags().DurationVar(ttl, "ttl", time.Hour, "how long machines can join with it, up to 24h")
	command.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
		if *ttl < time.Second || *ttl > maxJoinTTL {
			return fail.Invalid.Errorf("--ttl %s is not between 1s and 24h", *ttl).Then("give a duration such as 2h")
		}
		return nil
	})
}

func (a *app) joinTokenCommand() *cobra.Command {
	var ttl time.Duration
	command := &cobra.Command{
		Use:     "join-token",
		Short:   "Make a short-lived token with which workers join",
		Example: "  slipway join-token --ttl 15m",
		RunE: a.onCluster(cluster.Options{}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			token, err := c.JoinToken(ctx, ttl)
			if err != nil {
				return err
			}
			return a.report(token, func() {
				a.print("token    %s\nexpires  %s\nservers  %s\ncaHash   %s",
					token.Token, token.Expires.Format(time.RFC3339), strings.Join(token.Servers, " "), token.CAHash)
				if token.Command != "" {
					a.print("\n%s", token.Command)
				}
			})
		}),
	}
	addJoinTTL(command, &ttl)
	return command
}

func (a *app) userDataCommand() *cobra.Command {
	var pool, format, arch string
	var ttl time.Duration
	var once bool
	command := &cobra.Command{
		Use:   "userdata --pool POOL",
		Short: "Print user data with which a blank machine joins as a worker",
		Long: "Print user data with which a blank machine downloads its programs and joins the pool. It holds a new\n" +
			"join token and no other secret. The next apply adopts the workers that have joined.",
		Example: "  slipway userdata --pool work > user-data\n  slipway userdata --pool work --format ignition --arch arm64",
		PreRunE: func(*cobra.Command, []string) error {
			format = strings.ToLower(format)
			arch = host.GoArch(strings.ToLower(arch))
			switch {
			case format != string(firstboot.CloudConfig) && format != string(firstboot.Ignition):
				return fail.Invalid.Errorf("unknown format %q", format).Then("use cloud-config or ignition")
			case arch != "amd64" && arch != "arm64":
				return fail.Invalid.Errorf("unknown architecture %q", arch).Then("use amd64 or arm64")
			}
			return nil
		},
		RunE: a.onCluster(cluster.Options{UsesArtifacts: true}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			data, err := c.UserData(ctx, join.UserDataRequest{Pool: pool, Format: firstboot.Format(format), Arch: arch, TTL: ttl, Once: once})
			if err != nil {
				return err
			}
			who := "Machines"
			if once {
				who = "One machine"
			}
			a.say("%s can join with this until %s.", who, data.Expires.Format(time.RFC3339))
			if a.format == "json" {
				return a.report(data, nil)
			}
			_, err = io.WriteString(a.rawOut, data.Content)
			return err
		}),
	}
	command.Flags().StringVar(&pool, "pool", "", "a pool whose only role is worker")
	_ = command.MarkFlagRequired("pool")
	command.Flags().StringVar(&format, "format", string(firstboot.CloudConfig), "cloud-config, or ignition for Flatcar")
	command.Flags().StringVar(&arch, "arch", "amd64", "the machines' architecture: amd64 or arm64")
	command.Flags().BoolVar(&once, "once", false, "for one machine, which deletes the token as soon as it has joined")
	addJoinTTL(command, &ttl)
	return command
}
