package config

import (
	"os"
	"slices"
)

// SecretValues returns the value of each secret in the file that can be read now, so that outputs can be kept clear of them.
// It leaves out certificates, which are public, and pipes, which only their one reader may read.
func (c *Cluster) SecretValues() []string {
	public := map[*Secret]bool{}
	for _, registry := range c.Registries {
		public[registry.CA] = true
	}
	var values []string
	// The keys under pki are PEM, which every output recognises without being told.
	for _, s := range slices.Concat(c.nonPKISecrets(), c.Provider.SSH.secrets()) {
		if public[s.Secret] || s.File != "" && !isRegularFile(s.File) {
			continue
		}
		if value, err := s.read(); err == nil {
			values = append(values, Line(string(value)))
		}
	}
	return values
}

func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
