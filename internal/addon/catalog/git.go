package catalog

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"slipway/internal/addon/gitops"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// gitSSH is nil unless GitOps logs in over SSH.
func (c *Catalog) gitSSH() *config.GitSSH {
	if c.Spec.Config.GitOps == nil {
		return nil
	}
	return c.Spec.Config.GitOps.Auth.SSH
}

// PlanGit returns what the state should hold of the Git server and the deploy key, and the patch that saves it.
// A new key stays in memory until then.
func (c *Catalog) PlanGit(ctx context.Context) (record.GitAccess, record.Patch, error) {
	recorded, settings := c.Store.Read().Git, c.gitSSH()
	if settings == nil {
		return recorded, record.Patch{}, nil
	}
	wanted := recorded
	err := c.checkGitKey()
	if err == nil {
		wanted.Server, wanted.HostKeys, err = c.gitHostKeys(ctx, recorded)
	}
	if err != nil {
		return wanted, record.Patch{}, err
	}

	patch := record.Patch{Edit: func(st *record.State) { st.Git = wanted }}
	if wanted.Server != recorded.Server || !slices.Equal(wanted.HostKeys, recorded.HostKeys) {
		diff := plan.Diff(knownHosts(recorded), knownHosts(wanted))
		patch.Changes = append(patch.Changes, plan.Change{Action: plan.Update, Subject: "host keys of " + wanted.Server, Diff: diff})
	}
	if settings.Generate && settings.Algorithm != recorded.Algorithm {
		wanted.Algorithm = settings.Algorithm
		wanted.DeployKey, err = newDeployKey(settings.Algorithm)
		patch.Changes = append(patch.Changes, deployKeyChange(recorded, settings.Algorithm))
	}
	return wanted, patch, err
}

func newDeployKey(algorithm string) (string, error) {
	if algorithm == "ed25519" {
		return pki.NewSSHKey()
	}
	return pki.NewRSASSHKey()
}

func deployKeyChange(recorded record.GitAccess, algorithm string) plan.Change {
	if recorded.DeployKey == "" {
		return plan.Change{Action: plan.Create, Subject: "deploy key", Detail: algorithm}
	}
	return plan.Change{
		Action: plan.Update, Subject: "deploy key", Detail: algorithm + "; nothing syncs until the Git server has the new one",
	}
}

func (c *Catalog) checkGitKey() error {
	if settings := c.gitSSH(); settings == nil || settings.Key == nil {
		return nil
	}
	if _, err := ssh.ParsePrivateKey([]byte(c.suppliedGitKey())); err != nil {
		return fail.Invalid.Errorf("gitops.auth.ssh.key is not a private key without a passphrase").
			Then("give one in OpenSSH or PEM form, or use generate: true")
	}
	return nil
}

// suppliedGitKey returns the file's key, with the line endings without which OpenSSH refuses it.
func (c *Catalog) suppliedGitKey() string {
	key := config.Line(c.Spec.Value(*c.gitSSH().Key))
	return strings.TrimSpace(strings.ReplaceAll(key, "\r\n", "\n")) + "\n"
}

// gitLogin says how the controllers log in. It gives out no generated key before that is saved.
func (c *Catalog) gitLogin(wanted record.GitAccess) gitops.Login {
	login := gitops.Login{KnownHosts: knownHosts(wanted), PrivateKey: plan.Unknown}
	switch auth := c.Spec.Config.GitOps.Auth; {
	case auth.Token != nil:
		login.Token = config.Line(c.Spec.Value(*auth.Token))
	case auth.SSH == nil:
	case auth.SSH.Key != nil:
		login.PrivateKey = c.suppliedGitKey()
	case wanted.DeployKey != "" && wanted.DeployKey == c.Store.Read().Git.DeployKey:
		login.PrivateKey = wanted.DeployKey
		login.DeployKey = c.DeployKey()
	}
	return login
}

// GeneratesDeployKey reports whether the file asks slipway to make the key with which GitOps logs in.
func (c *Catalog) GeneratesDeployKey() bool { return c.gitSSH() != nil && c.gitSSH().Generate }

// DeployKey returns the public half of the generated key, if the file has one in use.
func (c *Catalog) DeployKey() string {
	signer, err := ssh.ParsePrivateKey([]byte(c.Store.Read().Git.DeployKey))
	if err != nil || !c.GeneratesDeployKey() {
		return ""
	}
	return host.KeyLine(signer.PublicKey()) + " slipway-" + c.Spec.Config.Name
}
