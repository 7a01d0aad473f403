package cluster

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"slipway/internal/addon/gitops"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/openssh"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

// gitAccess is how the GitOps controllers and the Git server know each other over SSH.
type gitAccess struct {
	// DeployKey is a private key. It stays when the file stops asking for one, since a server may still know it.
	DeployKey string `json:"deployKey,omitempty"`
	Algorithm string `json:"algorithm,omitempty"`
	// HostKeys are those of Server, which is written as in known_hosts.
	Server   string   `json:"server,omitempty"`
	HostKeys []string `json:"hostKeys,omitempty"`
}

// amendment is a change to the record that a plan's first step saves.
type amendment struct {
	edit    func(*record)
	changes []plan.Change
	// securityUpgrades lets the plan raise versions to their floors, which only that of apply may do.
	securityUpgrades bool
}

func (c *Cluster) gitSSH() *config.GitSSH {
	if c.config.GitOps == nil {
		return nil
	}
	return c.config.GitOps.Auth.SSH
}

// planGit returns what the record should hold. A new key stays in memory until the amendment saves it.
func (c *Cluster) planGit(ctx context.Context) (wanted gitAccess, _ amendment, err error) {
	recorded, settings := c.ledger.read().Git, c.gitSSH()
	if wanted = recorded; settings == nil {
		return wanted, amendment{}, nil
	}
	if err := c.checkGitKey(); err != nil {
		return wanted, amendment{}, err
	}
	var changes []plan.Change
	if wanted.Server, wanted.HostKeys, err = c.gitHostKeys(ctx, recorded); err != nil {
		return wanted, amendment{}, err
	}
	if wanted.Server != recorded.Server || !slices.Equal(wanted.HostKeys, recorded.HostKeys) {
		changes = append(changes, plan.Change{Action: plan.Update, Subject: "host keys of " + wanted.Server, Diff: plan.Diff(recorded.knownHosts(), wanted.knownHosts())})
	}
	if settings.Generate && settings.Algorithm != recorded.Algorithm {
		generate, change := pki.NewSSHKey, plan.Change{Action: plan.Create, Subject: "deploy key", Detail: settings.Algorithm}
		if settings.Algorithm != "ed25519" {
			generate = pki.NewRSASSHKey
		}
		if recorded.DeployKey != "" {
			change.Action, change.Detail = plan.Update, settings.Algorithm+"; nothing syncs until the Git server has the new one"
		}
		wanted.DeployKey, err = generate()
		wanted.Algorithm, changes = settings.Algorithm, append(changes, change)
	}
	return wanted, amendment{edit: func(r *record) { r.Git = wanted }, changes: changes}, err
}

func (c *Cluster) checkGitKey() error {
	if settings := c.gitSSH(); settings != nil && settings.Key != nil {
		if _, err := ssh.ParsePrivateKey([]byte(c.suppliedGitKey())); err != nil {
			return fail.Invalid.Errorf("gitops.auth.ssh.key is not a private key without a passphrase").Then("give one in OpenSSH or PEM form, or use generate: true")
		}
	}
	return nil
}

// suppliedGitKey has the line endings without which OpenSSH refuses a key.
func (c *Cluster) suppliedGitKey() string {
	return strings.TrimSpace(strings.ReplaceAll(config.Line(c.value(*c.gitSSH().Key)), "\r\n", "\n")) + "\n"
}

// gitHostKeys takes the file's, else the recorded ones, else those in known_hosts, else the server's own if the user trusts it.
func (c *Cluster) gitHostKeys(ctx context.Context, recorded gitAccess) (server string, keys []string, _ error) {
	address := c.config.GitOps.URL()
	home, _ := os.UserHomeDir() // without one, only the system's file counts
	port, _ := strconv.Atoi(cmp.Or(address.Port(), "22"))
	settings := openssh.Settings{HostName: address.Hostname(), Port: port, KnownHosts: []string{filepath.Join(home, ".ssh", "known_hosts"), "/etc/ssh/ssh_known_hosts"}}
	if server = settings.KnownAs(); c.gitSSH().HostKeys != nil {
		return server, c.gitSSH().HostKeys, nil
	}
	if server == recorded.Server {
		return server, recorded.HostKeys, nil
	}
	known, err := settings.Known()
	if err != nil {
		return "", nil, err
	}
	for _, key := range known.Keys() {
		keys = append(keys, host.KeyLine(key))
	}
	if keys != nil {
		return server, keys, nil
	}
	served, err := host.ServedKey(ctx, host.Target{Address: settings.Address(), User: address.User.Username()}, nil)
	if err == nil {
		served = openssh.Plain(served)
		err = known.RefuseRevoked(served)
	}
	if err == nil {
		err = c.options.User.TrustHostKey(ctx, server, ssh.FingerprintSHA256(served))
	}
	if err != nil {
		return "", nil, fail.Refused.Errorf("nothing vouches for the Git server: %s", headline(err)).
			Then("put its public keys in gitops.auth.ssh.hostKeys or in your known_hosts, or pass --accept-new-host-keys")
	}
	return server, []string{host.KeyLine(served)}, nil
}

func (g gitAccess) knownHosts() (text string) {
	for _, key := range g.HostKeys {
		text += g.Server + " " + key + "\n"
	}
	return text
}

// gitLogin gives out no generated key before it is saved.
func (c *Cluster) gitLogin(wanted gitAccess) gitops.Login {
	login, auth := gitops.Login{KnownHosts: wanted.knownHosts(), PrivateKey: plan.Unknown}, c.config.GitOps.Auth
	switch {
	case auth.Token != nil:
		login.Token = config.Line(c.value(*auth.Token))
	case auth.SSH == nil:
	case auth.SSH.Key != nil:
		login.PrivateKey = c.suppliedGitKey()
	case wanted.DeployKey != "" && wanted.DeployKey == c.ledger.read().Git.DeployKey:
		login.PrivateKey, login.DeployKey = wanted.DeployKey, c.deployKey()
	}
	return login
}

// deployKey returns the public half of the generated key, if the file has one in use.
func (c *Cluster) deployKey() string {
	signer, err := ssh.ParsePrivateKey([]byte(c.ledger.read().Git.DeployKey))
	if err != nil || c.gitSSH() == nil || !c.gitSSH().Generate {
		return ""
	}
	return host.KeyLine(signer.PublicKey()) + " slipway-" + c.Name()
}
