package catalog

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/openssh"
	"slipway/internal/record"
)

// gitHostKeys returns the Git server's name in known_hosts, and its keys. They are the file's, else the recorded ones,
// else those in known_hosts, else the server's own if the user trusts it.
func (c *Catalog) gitHostKeys(ctx context.Context, recorded record.GitAccess) (server string, keys []string, _ error) {
	address := c.Spec.Config.GitOps.URL()
	// Without a home, only the system's file counts.
	home, _ := os.UserHomeDir()
	port, _ := strconv.Atoi(cmp.Or(address.Port(), "22"))
	settings := openssh.Settings{
		HostName: address.Hostname(), Port: port,
		KnownHosts: []string{filepath.Join(home, ".ssh", "known_hosts"), "/etc/ssh/ssh_known_hosts"},
	}
	server = settings.KnownAs()
	switch {
	case c.gitSSH().HostKeys != nil:
		return server, c.gitSSH().HostKeys, nil
	case server == recorded.Server:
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

	served, err := c.askToTrust(ctx, server, host.Target{Address: settings.Address(), User: address.User.Username()}, known)
	if err != nil {
		return "", nil, err
	}
	return server, []string{host.KeyLine(served)}, nil
}

// askToTrust returns the key that the server shows, if the user accepts it.
func (c *Catalog) askToTrust(ctx context.Context, server string, target host.Target, known *openssh.Known) (ssh.PublicKey, error) {
	unknown := func(err error) *fail.Error {
		return fail.Refused.Errorf("the Git server's host key is not known: %s", fail.Headline(err))
	}
	served, err := host.ServedKey(ctx, target, nil)
	if err != nil {
		return nil, unknown(err).
			Then("check gitops.repo; if only the cluster can reach the server, put its public keys in gitops.auth.ssh.hostKeys")
	}
	served = openssh.Plain(served)
	if err := known.RefuseRevoked(served); err != nil {
		return nil, unknown(err).Then("give the server a new key, and put that in gitops.auth.ssh.hostKeys")
	}
	if err := c.TrustHostKey(ctx, server, ssh.FingerprintSHA256(served)); err != nil {
		return nil, unknown(err).
			Then("put its public keys in gitops.auth.ssh.hostKeys or in your known_hosts, or pass --accept-new-host-keys")
	}
	return served, nil
}

func knownHosts(git record.GitAccess) string {
	var text strings.Builder
	for _, key := range git.HostKeys {
		text.WriteString(git.Server + " " + key + "\n")
	}
	return text.String()
}
