package config

import (
	"regexp"
	"strings"
)

// State says where the record of the cluster is kept and who can read it.
type State struct {
	Path       string   `json:"path,omitempty" jsonschema:"default=.slipway" jsonschema_description:"The folder that holds the state, relative to this file."`
	Recipients []string `json:"recipients,omitempty" jsonschema_description:"More public keys that can read the state: age1..., ssh-ed25519 or ssh-rsa."`
}

var recipientPattern = regexp.MustCompile(`^(age1[a-z0-9]+|ssh-(ed25519|rsa) +[A-Za-z0-9+/]+=*( .*)?)$`)

func (s *State) check(r *report, dir string) {
	s.Path = resolvePath(r, "state.path", s.Path, dir)
	for i := range s.Recipients {
		s.Recipients[i] = strings.TrimSpace(s.Recipients[i])
		// The value is never shown: a private key has too many forms to recognise them all.
		switch path := item("state.recipients", i); {
		case isKeyMaterial(s.Recipients[i]):
			r.reject(path, "this looks like a private key; remove it from the file and give its public key")
		case !recipientPattern.MatchString(s.Recipients[i]):
			r.reject(path, "must be a public key that starts with age1, ssh-ed25519 or ssh-rsa")
		}
	}
}
