package config

import (
	"encoding/pem"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

// Login is an optional user name and password.
type Login struct {
	Username string  `json:"username,omitempty" jsonschema_description:"The user to log in as."`
	Password *Secret `json:"password,omitempty" jsonschema_description:"That user's password or token."`
}

// Registry says how nodes pull from one image registry.
type Registry struct {
	Host    string   `json:"host" jsonschema:"required" jsonschema_description:"The registry as images name it, such as docker.io or registry.example.com:5000."`
	Mirrors []string `json:"mirrors,omitempty" jsonschema_description:"URLs to try first, in order. A path that starts with /v2/ is taken as the API's root. For a registry without TLS, list its own http:// URL."`
	CA      *Secret  `json:"ca,omitempty" jsonschema_description:"A PEM CA certificate to trust for the registry and its mirrors. Nodes get only the certificates in it."`
	Login
}

// Proxy is the HTTP proxy through which nodes pull images.
type Proxy struct {
	URL     string   `json:"url" jsonschema:"required" jsonschema_description:"The proxy's URL, for both HTTP and HTTPS, without credentials."`
	NoProxy []string `json:"noProxy,omitempty" jsonschema_description:"Names, .suffixes, addresses and ranges to reach directly, beyond loopback and the cluster's ranges and domain."`
	Login
}

// Artifacts says where slipway downloads from.
type Artifacts struct {
	Mirror string `json:"mirror" jsonschema:"required" jsonschema_description:"A URL that serves https://HOST/PATH as MIRROR/HOST/PATH."`
	Login
}

var (
	registryPattern = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(:[0-9]{1,5})?$`)
	noProxyPattern  = regexp.MustCompile(`^[A-Za-z0-9*._:-]+$`)
)

// At returns the URL with the login in it. secret supplies the password.
func (l Login) At(address string, secret func(Secret) string) string {
	u, err := url.Parse(address)
	if err != nil || l.Password == nil {
		return address
	}
	u.User = url.UserPassword(l.Username, l.PasswordFrom(secret))
	return u.String()
}

// PasswordFrom returns the password without what editors put around it.
func (l Login) PasswordFrom(secret func(Secret) string) string {
	return strings.TrimRight(asText(secret(*l.Password)), "\r\n")
}

// Certificates returns only the certificates in the CA's file. It may hold their key too, and nodes and user data get none.
func (r Registry) Certificates(secret func(Secret) string) string {
	var certificates []byte
	for block, rest := pem.Decode([]byte(asText(secret(*r.CA)))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return string(certificates)
}

func (l Login) check(r *report, path string) {
	switch {
	case !r.valid(path):
	case (l.Username == "") != (l.Password == nil):
		r.reject(path, "give both username and password, or neither")
	case hasControl(l.Username):
		r.reject(field(path, "username"), "must be on one line")
	}
}

func checkURL(r *report, path, address, loginAt string) {
	switch u, err := url.Parse(address); {
	case strings.Contains(address, "@"):
		r.reject(path, "must not hold credentials; give username and password %s", loginAt)
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(address, "?#'\"\\ "):
		r.reject(path, "must be a plain URL that starts with http:// or https://")
	}
}

func (c *Cluster) checkSite(r *report, dir string) {
	seen := map[string]bool{}
	for i := range c.Registries {
		registry, path := &c.Registries[i], item("registries", i)
		if registry.Host = strings.ToLower(registry.Host); !registryPattern.MatchString(registry.Host) {
			r.reject(field(path, "host"), "must be a host with an optional port, such as docker.io, and not a URL")
		} else if seen[registry.Host] {
			r.reject(field(path, "host"), "%s is listed twice; keep one", registry.Host)
		}
		seen[registry.Host] = true
		for j, mirror := range registry.Mirrors {
			checkURL(r, item(field(path, "mirrors"), j), mirror, "in an entry for the mirror's own host")
		}
		registry.check(r, path)
	}
	if c.Proxy != nil {
		checkURL(r, "proxy.url", c.Proxy.URL, "beside it")
		for i, entry := range c.Proxy.NoProxy {
			if _, err := netip.ParsePrefix(entry); err != nil && !noProxyPattern.MatchString(entry) {
				r.reject(item("proxy.noProxy", i), "%s must be one name, .suffix, address or range", quote(entry))
			}
		}
		c.Proxy.check(r, "proxy")
	}
	if c.Artifacts != nil {
		checkURL(r, "artifacts.mirror", c.Artifacts.Mirror, "beside it")
		c.Artifacts.check(r, "artifacts")
	}
	for _, s := range c.nonPKISecrets() {
		s.check(r, s.path, dir)
	}
}
