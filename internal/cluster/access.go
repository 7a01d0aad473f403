package cluster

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
	"slipway/internal/pki"
)

// defaultUserTTL applies to a named user, whose certificate cannot be revoked.
const defaultUserTTL = 8 * time.Hour

// Kubeconfig issues a client certificate: an administrator's, or else the named user's, with only the given groups.
func (c *Cluster) Kubeconfig(user string, groups []string, ttl time.Duration) (kubeconfig.Access, error) {
	if err := c.mustExist(); err != nil {
		return kubeconfig.Access{}, err
	}
	settings := c.config.PKI
	if user == "" {
		user, groups = "admin", []string{distro.AdminGroup}
	} else {
		settings.Validity.Duration = defaultUserTTL
	}
	settings.Validity.Duration = cmp.Or(ttl, settings.Validity.Duration)
	secrets := c.ledger.read().Secrets
	pair, err := secrets.Issue(pki.Request{Signer: pki.ClusterCA, CommonName: user, Groups: groups, Client: true}, settings, c.options.Now())
	return kubeconfig.Access{Cluster: c.Name(), Server: c.endpoint(), CA: secrets.Trusted(pki.ClusterCA), User: user, Credentials: pair}, err
}

// Shell runs a command line on a node, or a login shell if line is empty, and returns its exit status.
func (c *Cluster) Shell(ctx context.Context, name, line string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	machines := c.ledger.read().identities()
	if bastion := c.ledger.read().Infra.Bastion; bastion.ID != "" {
		machines[infra.Bastion] = bastion
	}
	// A machine whose first boot failed can be looked at before the cluster has any keys.
	if _, known := machines[name]; !known {
		if err := c.mustExist(); err != nil {
			return 0, err
		}
		return 0, fail.Invalid.Errorf("cluster %s has no node %q", c.Name(), name).
			Then("name one of %s", strings.Join(slices.Sorted(maps.Keys(machines)), ", "))
	}
	var err error
	if _, adopted := c.adopted[name]; adopted {
		_, err = c.observe(ctx) // it is reached through a control plane that runs
	} else {
		err = c.attach(ctx)
	}
	if err != nil {
		return 0, err
	}
	// This first try has no time limit, since it may ask for a password. The wait reports any failure.
	_ = c.conn(name).Connect(ctx)
	if err := c.awaitLogin(ctx, name, statusPatience); err != nil {
		return 0, fail.Failed.Errorf("%s: %w", name, err).Then("see slipway status")
	}
	return c.conn(name).Shell(ctx, line, stdin, stdout, stderr)
}
