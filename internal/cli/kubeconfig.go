package cli

import (
	"context"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/kubeconfig"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	var merge bool
	var user, server string
	var groups []string
	var ttl time.Duration
	command := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print a kubeconfig, or merge it into yours",
		Long: "Print a kubeconfig with a newly issued certificate. It is an administrator's, in your name or\n" +
			"$SLIPWAY_USER's, unless --user names someone else, who then has only what RBAC grants to that user and to each --group.",
		Example: "  slipway kubeconfig --merge\n  slipway kubeconfig --user ana --group developers --ttl 4h > ana.yaml",
		Args:    cobra.NoArgs,
		PreRunE: func(command *cobra.Command, _ []string) error {
			switch given := command.Flags().Changed; {
			case user == "" && (given("user") || given("group")):
				return fail.Invalid.Errorf("a lesser kubeconfig needs a user's name").Then("pass --user NAME")
			case user == "admin" && merge:
				return fail.Invalid.Errorf("merging a user called admin would replace the administrator's entry").
					Then("choose another name, or leave out --user")
			case given("ttl") && ttl < time.Second:
				return fail.Invalid.Errorf("--ttl %s leaves no time", ttl).Then("give a duration such as 8h")
			case given("server") && !isServerURL(server):
				return fail.Invalid.Errorf("--server is not an https URL").Then("write it as https://HOST:PORT")
			}
			return nil
		},
		RunE: a.onCluster(cluster.Options{}, func(ctx context.Context, c *cluster.Cluster, _ []string) error {
			access, err := c.Kubeconfig(user, groups, ttl)
			if err != nil {
				return err
			}
			if server != "" {
				access.Server = server
			} else if access.Server == "" {
				return fail.Failed.Errorf("cluster %s has no control plane with an address yet", c.Name()).
					Then("run slipway apply to finish making one, or give the API's URL with --server")
			} else if c.NeedsTunnel() {
				a.say("If %s cannot be reached from here, use `slipway tunnel`.", access.Server)
			}
			if merge {
				path := kubeconfig.DefaultPath()
				if err := kubeconfig.Merge(ctx, path, access); err != nil {
					return err
				}
				a.say("Context %s is now current in %s.", access.Context(), path)
				return a.report(pathResult{path}, func() {})
			}
			text, err := access.YAML()
			if err == nil && a.format == "json" {
				text, err = yaml.YAMLToJSON(text)
			}
			if err == nil {
				_, err = a.rawOut.Write(text)
			}
			return err
		}),
	}
	command.Flags().BoolVar(&merge, "merge", false, "add it to $KUBECONFIG or ~/.kube/config, and make it current")
	command.Flags().StringVar(&user, "user", "", "the user's name")
	command.Flags().StringVar(&server, "server", "", "the API's URL, such as that of slipway tunnel --port")
	command.Flags().StringArrayVar(&groups, "group", nil, "a group of the user (repeatable)")
	command.Flags().DurationVar(&ttl, "ttl", 0, "how long it is valid (default 8h with --user, else pki.validity)")
	return command
}

func isServerURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Scheme == "https" && u.Hostname() != "" && u.User == nil
}
