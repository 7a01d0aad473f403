// Package access gives users their ways into a cluster: a kubeconfig, a shell on a node, and a tunnel to the API.
package access

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/kubeconfig"
	"slipway/internal/observe"
	"slipway/internal/ops"
	"slipway/internal/pki"
	"slipway/internal/remote"
)

// defaultUserTTL applies to a named user, whose certificate cannot be revoked.
const defaultUserTTL = 8 * time.Hour

// Kubeconfig issues a client certificate: an administrator's, or else the named user's, with only the given groups.
func Kubeconfig(env *ops.Env, user string, groups []string, ttl time.Duration) (kubeconfig.Access, error) {
	if err := env.RequireCreated(); err != nil {
		return kubeconfig.Access{}, err
	}
	settings := env.Config.PKI
	commonName := user
	if user == "" {
		user = "admin"
		commonName = adminName()
		groups = []string{distro.AdminGroup}
	} else {
		settings.Validity.Duration = defaultUserTTL
	}
	settings.Validity.Duration = cmp.Or(ttl, settings.Validity.Duration)
	secrets := env.Store.Read().Secrets
	pair, err := secrets.Issue(pki.Request{Signer: pki.ClusterCA, CommonName: commonName, Groups: groups, Client: true}, settings, env.Now())
	return kubeconfig.Access{
		Cluster: env.Config.Name, Server: env.Endpoint().URL, CA: secrets.Trusted(pki.ClusterCA), User: user, Credentials: pair,
	}, err
}

// Shell runs a command line on a node, or a login shell if line is empty, and returns its exit status.
func Shell(ctx context.Context, env *ops.Env, name, line string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	err := checkMachine(env, name)
	if err != nil {
		return 0, err
	}
	if env.Store.Read().Nodes[name].IsSelfJoined() {
		// It is reached through a control plane that runs.
		_, err = env.Observer().Machines(ctx, observe.Query{})
	} else {
		err = env.Connect(ctx)
	}
	if err != nil {
		return 0, err
	}
	// This first try has no time limit, since it may ask for a password. The wait reports any failure.
	_ = env.Remote.Host(name).Connect(ctx)
	if err := env.Remote.AwaitLogin(ctx, name, remote.QuickLogin); err != nil {
		return 0, fail.Failed.Errorf("%s: %w", name, err).Then("see slipway status")
	}
	return env.Remote.Host(name).Shell(ctx, line, stdin, stdout, stderr)
}

// checkMachine accepts any recorded machine, even before the cluster has keys, so that a failed first boot can be looked at.
func checkMachine(env *ops.Env, name string) error {
	st := env.Store.Read()
	machines := st.Identities()
	if st.Infra.Bastion.ID != "" {
		machines[infra.Bastion] = st.Infra.Bastion
	}
	if _, known := machines[name]; known {
		return nil
	}
	if err := env.RequireCreated(); err != nil {
		return err
	}
	return fail.Invalid.Errorf("cluster %s has no node %q", env.Config.Name, name).
		Then("name one of %s", strings.Join(slices.Sorted(maps.Keys(machines)), ", "))
}
