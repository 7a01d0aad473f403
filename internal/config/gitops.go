package config

import (
	"net/url"
	"path"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"
)

// The GitOps engines.
const (
	Flux       = "flux"
	ConfigSync = "config-sync"
)

// GitOps has controllers in the cluster follow a Git repository.
type GitOps struct {
	Engine      string   `json:"engine" jsonschema:"required,enum=flux,enum=config-sync" jsonschema_description:"The controllers."`
	Repo        string   `json:"repo" jsonschema:"required" jsonschema_description:"An https:// or ssh:// URL, or user@host:path."`
	Branch      string   `json:"branch,omitempty" jsonschema_description:"The branch to follow. main when left out."`
	Dir         string   `json:"dir,omitempty" jsonschema_description:"The folder in the repository. Its root when left out."`
	Format      string   `json:"format,omitempty" jsonschema:"enum=unstructured,enum=hierarchy" jsonschema_description:"Config Sync's layout. unstructured when left out."`
	ClusterName string   `json:"clusterName,omitempty" jsonschema_description:"The name that selectors in the repository see. The cluster's when left out."`
	Auth        GitAuth  `json:"auth,omitzero" jsonschema_description:"How the controllers log in. Leave it out for a public repository."`
	Manifest    Location `json:"manifest,omitempty" jsonschema_description:"The controllers' manifest, in place of the pinned release: a path, or a URL that ends in #sha256=DIGEST."`
	Policy      Policy   `json:"policy,omitzero" jsonschema_description:"Gatekeeper."`
}

// GitAuth has SSH, or Token, or neither.
type GitAuth struct {
	SSH      *GitSSH `json:"ssh,omitempty" jsonschema_description:"A deploy key."`
	Token    *Secret `json:"token,omitempty" jsonschema_description:"A token or password, for an https:// repository."`
	Username string  `json:"username,omitempty" jsonschema_description:"The user that goes with the token. git when left out."`
}

// GitSSH has Generate or Key.
type GitSSH struct {
	Generate  bool     `json:"generate,omitempty" jsonschema_description:"Make a key, and keep it in the state."`
	Algorithm string   `json:"algorithm,omitempty" jsonschema:"enum=ed25519,enum=rsa-4096" jsonschema_description:"The generated key's. ed25519 when left out."`
	Key       *Secret  `json:"key,omitempty" jsonschema_description:"In place of generate, a private key of your own, with no passphrase."`
	HostKeys  []string `json:"hostKeys,omitempty" jsonschema_description:"The Git server's public host keys. By default, those in your known_hosts."`
}

// Policy has a switch for Gatekeeper, and one for its templates.
type Policy struct {
	Enabled bool     `json:"enabled,omitempty" jsonschema_description:"Install Gatekeeper."`
	Library bool     `json:"library,omitempty" jsonschema_description:"Install its library of constraint templates too."`
	From    Location `json:"from,omitempty" jsonschema_description:"The templates, in place of the pinned library: a path, or a URL that ends in #sha256=DIGEST."`
}

var (
	scpPattern    = regexp.MustCompile(`^(\w[\w.-]*@[A-Za-z0-9][\w.-]*):/?([^\s:?#]+)$`)
	branchPattern = regexp.MustCompile(`^\w[\w./+@-]*$`)
)

// URL is the repository's, with user@host:path written as ssh://user@host/path.
func (g *GitOps) URL() *url.URL {
	address, err := url.Parse(scpPattern.ReplaceAllString(g.Repo, "ssh://$1/$2"))
	if err != nil {
		return &url.URL{}
	}
	return address
}

func (c *Cluster) checkGitOps(r *report, dir string) {
	g := c.GitOps
	if g == nil {
		return
	}
	fill(&g.Branch, "main")
	fill(&g.Format, "unstructured")
	fill(&g.ClusterName, c.Name)
	if !branchPattern.MatchString(g.Branch) || strings.Contains(g.Branch, "..") {
		r.reject("gitops.branch", "%s is not the name of a branch", quote(g.Branch))
	}
	if g.Dir = path.Clean(strings.TrimLeft(strings.ReplaceAll(g.Dir, `\`, "/"), "/")); hasControl(g.Dir) || strings.HasPrefix(g.Dir+"/", "../") {
		r.reject("gitops.dir", "must be a folder inside the repository")
	}
	if g.Format == "hierarchy" && g.Engine == Flux {
		r.reject("gitops.format", "only config-sync has the hierarchy format; remove this")
	}
	if r.given("gitops.clusterName") && !isLabelValue(g.ClusterName) {
		r.reject("gitops.clusterName", "%s %s", quote(g.ClusterName), notLabelVal)
	}
	for at, location := range map[string]*Location{"gitops.manifest": &g.Manifest, "gitops.policy.from": &g.Policy.From} {
		if *location != "" {
			location.check(r, at, dir)
		}
	}
	if g.Policy.Library && !g.Policy.Enabled {
		r.reject("gitops.policy.library", "the library needs Gatekeeper; set enabled: true too, or remove this")
	}
	if g.Policy.From != "" && !g.Policy.Library {
		r.reject("gitops.policy.from", "this goes only with library: true")
	}
	g.checkAuth(r)
}

func (g *GitOps) checkAuth(r *report) {
	address, auth := g.URL(), &g.Auth
	_, hasPassword := address.User.Password()
	switch overSSH := address.Scheme == "ssh"; {
	case !overSSH && address.Scheme != "https" && address.Scheme != "http" || address.Hostname() == "" || strings.ContainsAny(g.Repo, " ?#"):
		r.reject("gitops.repo", "must be an https:// or ssh:// URL, or user@host:path")
	case hasPassword || !overSSH && address.User != nil:
		r.reject("gitops.repo", "must not hold credentials; give them under auth")
	case !r.valid("gitops.auth"):
	case overSSH && (auth.SSH == nil || auth.Token != nil):
		r.reject("gitops.auth", "a repository over SSH needs a key and no token, as in {ssh: {generate: true}}")
	case !overSSH && auth.SSH != nil:
		r.reject("gitops.auth.ssh", "a key needs a repository over SSH, as in git@host:path")
	case address.Scheme == "http" && auth.Token != nil:
		r.reject("gitops.repo", "the token would travel unencrypted; use https://")
	case auth.Username != "" && auth.Token == nil || hasControl(auth.Username):
		r.reject("gitops.auth.username", "must be one line, and goes only with token")
	case auth.Token != nil:
		fill(&auth.Username, "git")
	case auth.SSH != nil:
		auth.SSH.check(r)
	}
}

func (s *GitSSH) check(r *report) {
	const path = "gitops.auth.ssh"
	switch {
	case s.Generate == (s.Key != nil):
		r.reject(path, "give exactly one of generate: true and key")
	case s.Generate:
		fill(&s.Algorithm, "ed25519")
	case s.Algorithm != "":
		r.reject(field(path, "algorithm"), "this goes only with generate: true")
	}
	for i, line := range s.HostKeys {
		// A line of known_hosts or of ssh-keyscan reads as a key with its host for an option.
		key, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil || strings.TrimSpace(string(rest)) != "" {
			r.reject(item(field(path, "hostKeys"), i), "must be one public key, not its fingerprint; copy a line that ssh-keyscan prints")
			continue
		}
		s.HostKeys[i] = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	}
}
