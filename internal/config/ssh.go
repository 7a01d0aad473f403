package config

import (
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"
)

// SSH uses machines that already exist. Whatever it leaves out comes from the user's ssh_config.
type SSH struct {
	User         string   `json:"user,omitempty" jsonschema_description:"The user to log in as: root, or one who may use sudo. By default ssh_config's, else your own."`
	Port         int      `json:"port,omitempty" jsonschema:"minimum=1,maximum=65535" jsonschema_description:"The port of the hosts' sshd. By default ssh_config's, else 22."`
	Key          string   `json:"key,omitempty" jsonschema_description:"The path of the private key. No other key is then offered. By default, ssh_config's and the agent's."`
	Passphrase   *Secret  `json:"passphrase,omitempty" jsonschema_description:"The passphrase of a key that the agent does not hold. Asked for when left out."`
	SudoPassword *Secret  `json:"sudoPassword,omitempty" jsonschema_description:"The password for sudo, where it wants one. Asked for when left out."`
	KnownHosts   string   `json:"knownHosts,omitempty" jsonschema_description:"The path of a known_hosts file, which is only read. By default ssh_config's, else ~/.ssh/known_hosts."`
	Config       string   `json:"config,omitempty" jsonschema_description:"The path of an ssh_config file. By default, the user's."`
	Bastion      *Bastion `json:"bastion,omitempty" jsonschema_description:"The host through which the others are reached. It needs no sudo and no shell."`
}

// Bastion is an sshd, and how to log in to it.
type Bastion struct {
	Address string `json:"address" jsonschema:"required" jsonschema_description:"An IP address, a DNS name or an ssh_config alias."`
	User    string `json:"user,omitempty" jsonschema_description:"The user to log in as, in place of the provider's."`
	Port    int    `json:"port,omitempty" jsonschema:"minimum=1,maximum=65535" jsonschema_description:"The port of its sshd. By default ssh_config's, else 22."`
	Key     string `json:"key,omitempty" jsonschema_description:"The path of the private key, in place of the provider's."`
	HostKey string `json:"hostKey,omitempty" jsonschema_description:"Its public host key, as in ssh-ed25519 AAAA..."`
}

// These reach ssh and a ProxyCommand as words, so they hold nothing that either would read as more.
var (
	aliasPattern = regexp.MustCompile(`^\w[\w.-]{0,252}$`)
	userPattern  = regexp.MustCompile(`^\w[\w.@-]{0,255}$`)
)

func (s *SSH) check(r *report, dir string) {
	const path = "provider.ssh"
	checkUser(r, field(path, "user"), s.User)
	for key, name := range map[string]*string{"key": &s.Key, "knownHosts": &s.KnownHosts, "config": &s.Config} {
		if *name != "" {
			*name = resolvePath(r, field(path, key), *name, dir)
		}
	}
	for _, secret := range s.secrets() {
		secret.check(r, secret.path, dir)
	}
	if s.Bastion != nil {
		s.Bastion.check(r, field(path, "bastion"), dir)
	}
}

func (s *SSH) secrets() (secrets []secretAt) {
	if s != nil && s.Passphrase != nil {
		secrets = append(secrets, secretAt{"provider.ssh.passphrase", s.Passphrase})
	}
	if s != nil && s.SudoPassword != nil {
		secrets = append(secrets, secretAt{"provider.ssh.sudoPassword", s.SudoPassword})
	}
	return secrets
}

func (b *Bastion) check(r *report, path, dir string) {
	if ip, ok := canonicalHost(b.Address); ok && strings.Contains(b.Address, ":") {
		b.Address = ip
	} else if !aliasPattern.MatchString(b.Address) || !ok && strings.Contains(b.Address, ".") && strings.Trim(b.Address, "0123456789.") == "" {
		r.reject(field(path, "address"), "%s is not an IP address, a DNS name or an ssh_config alias; a user and a port have keys of their own", quote(b.Address))
	}
	checkUser(r, field(path, "user"), b.User)
	if b.Key != "" {
		b.Key = resolvePath(r, field(path, "key"), b.Key, dir)
	}
	if b.HostKey == "" {
		return
	}
	key, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(b.HostKey))
	if _, certificate := key.(*ssh.Certificate); err != nil || certificate || strings.TrimSpace(string(rest)) != "" {
		r.reject(field(path, "hostKey"), "must be one public key, not its fingerprint or path; copy the line in the host's /etc/ssh/ssh_host_ed25519_key.pub")
		return
	}
	b.HostKey = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func checkUser(r *report, path, user string) {
	if user != "" && !userPattern.MatchString(user) {
		r.reject(path, "%s is not a user name; use letters, digits and . _ @ -", quote(user))
	}
}
