package model

import (
	"slices"

	"slipway/internal/config"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/redact"
)

// Secrecy is what a run knows of the cluster's secrets, present and past.
type Secrecy struct {
	Values []string
	// Hider takes those values out of text that comes from machines and other programs.
	Hider *redact.Secrets
	// plainFiles holds the paths of the pool files that the last applied file gave as content, and in no pool as a secret.
	plainFiles map[string]bool
}

// NewSecrecy takes the secrets' values from the files, and the keys from the state. lastApplied may be nil.
func NewSecrecy(values []string, keys *pki.Secrets, lastApplied *config.Cluster) *Secrecy {
	s := &Secrecy{Values: values}
	if keys != nil {
		current := []string{keys.EncryptionKey, keys.ServerToken, keys.AgentToken}
		s.Values = slices.Concat(values, current, keys.DecryptOnlyKeys, keys.RetiredKeys)
	}
	if lastApplied != nil {
		s.plainFiles = plainPoolFiles(lastApplied)
	}
	s.Hider = redact.NewSecrets(s.Values)
	return s
}

func plainPoolFiles(cfg *config.Cluster) map[string]bool {
	plain := map[string]bool{}
	for _, pool := range cfg.Pools {
		for _, file := range pool.Files {
			plainElsewhere, listed := plain[file.Path]
			plain[file.Path] = file.From == nil && (plainElsewhere || !listed)
		}
	}
	return plain
}

// hideIn takes out of the diffs what the node package cannot know to be secret.
// A pool's file may hold anything, so its mode is not proof enough: the last applied file must have given it as content.
func (s *Secrecy) hideIn(deltas []node.Delta, pool *config.Pool) {
	for _, d := range deltas {
		for i := range d.Changes {
			change := &d.Changes[i]
			if change.Diff == "" {
				continue
			}
			isPoolFile := slices.ContainsFunc(pool.Files, func(f config.File) bool { return f.Path == change.Subject })
			if isPoolFile && change.Action == plan.Update && !s.plainFiles[change.Subject] {
				change.Diff = ""
				change.Detail = node.WithheldDiff
			}
			change.Diff = s.Hider.Hide(change.Diff)
		}
	}
}
