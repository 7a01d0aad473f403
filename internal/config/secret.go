package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"slipway/internal/fail"
)

// Secret names where a value is kept: exactly one of an environment variable and a file.
type Secret struct {
	Env  string `json:"env,omitempty" jsonschema_description:"The environment variable that holds the value."`
	File string `json:"file,omitempty" jsonschema_description:"The file that holds the value."`
}

// secretAt is a secret with its place in the file.
type secretAt struct {
	path string
	*Secret
}

const (
	secretForms = "a secret is never written in this file; write {env: NAME} or {file: PATH}"
	secretNext  = "set the variable or provide the file, then run the command again"
)

var envPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Read returns the value exactly as it is kept. A missing or empty one is an error.
func (s Secret) Read() ([]byte, error) {
	value, err := s.read()
	if err != nil {
		return nil, fail.Invalid.Errorf("%w", err).Then(secretNext)
	}
	return value, nil
}

// CheckSecrets reports every secret that cannot be read, and every registry CA that is not one.
func (c *Cluster) CheckSecrets() error {
	var errs []error
	for _, s := range slices.Concat(c.PKI.secrets(), c.nonPKISecrets(), c.Provider.SSH.secrets()) {
		if _, err := s.read(); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.path, err))
		}
	}
	for i, registry := range c.Registries {
		if registry.CA == nil {
			continue
		}
		if value, err := registry.CA.read(); err == nil && registry.Certificates(func(Secret) string { return string(value) }) == "" {
			errs = append(errs, fmt.Errorf("%s: it holds no PEM certificate", field(item("registries", i), "ca")))
		}
	}
	if errs == nil {
		return nil
	}
	return fail.Invalid.Errorf("%w", errors.Join(errs...)).Then(secretNext)
}

func (s Secret) read() ([]byte, error) {
	if s.File == "" {
		value := os.Getenv(s.Env)
		if value == "" {
			return nil, fmt.Errorf("the environment variable %s is unset or empty", safe(s.Env))
		}
		return []byte(value), nil
	}
	value, err := readFile(s.File)
	switch {
	case err != nil:
		return nil, err
	case len(value) == 0:
		return nil, fmt.Errorf("%s is empty", s.File)
	case len(value) > maxFileSize:
		return nil, fmt.Errorf("%s is over 4 MiB", s.File)
	}
	return value, nil
}

// check never shows a field, because it may be the secret itself, pasted by mistake.
func (s *Secret) check(r *report, path, dir string) {
	switch {
	case !r.valid(path):
	case (s.Env == "") == (s.File == ""):
		r.reject(path, "give exactly one of env and file")
	case s.File != "":
		s.File = resolvePath(r, field(path, "file"), s.File, dir)
	case !envPattern.MatchString(s.Env):
		r.reject(field(path, "env"), "must be a variable's name, such as CA_KEY, with no $ and not its value")
	}
}

// Line returns a secret of one line without what editors put around it, and a longer one as text.
func Line(value string) string {
	text := asText(value)
	if line := strings.TrimRight(text, "\r\n"); !strings.Contains(line, "\n") {
		return line
	}
	return text
}

// asText drops a byte order mark, and reads the UTF-16 that PowerShell writes.
func asText(value string) string {
	if text, _, err := transform.String(xunicode.BOMOverride(transform.Nop), value); err == nil {
		return text
	}
	return value
}

// nonPKISecrets lists the secrets outside pki.
func (c *Cluster) nonPKISecrets() []secretAt {
	var secrets []secretAt
	add := func(path, key string, s *Secret) {
		if s != nil {
			secrets = append(secrets, secretAt{field(path, key), s})
		}
	}
	for i, registry := range c.Registries {
		add(item("registries", i), "ca", registry.CA)
		add(item("registries", i), "password", registry.Password)
	}
	if c.Proxy != nil {
		add("proxy", "password", c.Proxy.Password)
	}
	if c.Artifacts != nil {
		add("artifacts", "password", c.Artifacts.Password)
	}
	for i, addon := range c.Addons {
		path := item("addons", i)
		secrets = append(secrets, addon.Values.secrets(field(path, "values"))...)
		if chart := addon.Chart; chart != nil {
			add(field(path, "chart"), "password", chart.Password)
			secrets = append(secrets, chart.Values.secrets(field(field(path, "chart"), "values"))...)
		}
	}
	if g := c.GitOps; g != nil {
		if add("gitops.auth", "token", g.Auth.Token); g.Auth.SSH != nil {
			add("gitops.auth.ssh", "key", g.Auth.SSH.Key)
		}
	}
	for i, pool := range c.Pools {
		for j, file := range pool.Files {
			add(item(field(item("pools", i), "files"), j), "from", file.From)
		}
	}
	return secrets
}

// ReadSecrets reads the secrets outside pki once, so that a plan and its run see the same values.
// One that cannot be read has the value missing; CheckSecrets says why.
func (c *Cluster) ReadSecrets(missing string) func(Secret) string {
	values := map[Secret]string{}
	for _, s := range c.nonPKISecrets() {
		values[*s.Secret] = missing
		if value, err := s.read(); err == nil {
			values[*s.Secret] = string(value)
		}
	}
	return func(s Secret) string { return values[s] }
}
