package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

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
	for _, s := range slices.Concat(c.PKI.secrets(), c.siteSecrets(), c.Provider.SSH.secrets()) {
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
	case !r.sound(path):
	case (s.Env == "") == (s.File == ""):
		r.reject(path, "give exactly one of env and file")
	case s.File != "":
		s.File = resolvePath(r, field(path, "file"), s.File, dir)
	case !envPattern.MatchString(s.Env):
		r.reject(field(path, "env"), "must be a variable's name, such as CA_KEY, with no $ and not its value")
	}
}
