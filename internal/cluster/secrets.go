package cluster

import (
	"bytes"
	"slices"
	"sync"

	"slipway/internal/config"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/redact"
)

// secrecy is what a run knows of the cluster's secrets, present and past. It is worked out once.
type secrecy struct {
	once   sync.Once
	values []string
	hider  *redact.Secrets
	// plainFiles holds the paths of the pool files that the last applied file gave as content, and in no pool as a secret.
	plainFiles map[string]bool
}

// Secrets returns what hides the values of the cluster's secrets, in text that comes from machines and other programs.
func (c *Cluster) Secrets() *redact.Secrets { return c.knownSecrets().hider }

func (c *Cluster) knownSecrets() *secrecy {
	s := &c.secrecy
	s.once.Do(func() {
		r := c.ledger.read()
		s.values = c.config.SecretValues()
		if keys := r.Secrets; keys != nil {
			s.values = slices.Concat(s.values, []string{keys.EncryptionKey, keys.ServerToken, keys.AgentToken}, keys.DecryptOnlyKeys, keys.RetiredKeys)
		}
		if r.Applied != nil && bytes.Equal(r.Applied, c.config.Text) {
			s.plainFiles = plainPoolFiles(c.config)
		} else if applied, _, _ := c.LastApplied(); applied != nil {
			// A secret that has just left the file is often still in its variable or its file.
			s.values = append(s.values, applied.SecretValues()...)
			s.plainFiles = plainPoolFiles(applied)
		}
		s.hider = redact.NewSecrets(s.values)
	})
	return s
}

func plainPoolFiles(cfg *config.Cluster) map[string]bool {
	plain := map[string]bool{}
	for _, pool := range cfg.Pools {
		for _, file := range pool.Files {
			elsewhere, listed := plain[file.Path]
			plain[file.Path] = file.From == nil && (elsewhere || !listed)
		}
	}
	return plain
}

// hideSecrets takes out of the diffs what the node package cannot know to be secret.
// A pool's file may hold anything, so its mode is not proof enough: the last applied file must have given it as content.
func (c *Cluster) hideSecrets(pool *config.Pool, deltas []node.Delta) []node.Delta {
	known := c.knownSecrets()
	for _, d := range deltas {
		for i := range d.Changes {
			change := &d.Changes[i]
			if change.Diff == "" {
				continue
			}
			ofPool := slices.ContainsFunc(pool.Files, func(f config.File) bool { return f.Path == change.Subject })
			if ofPool && change.Action == plan.Update && !known.plainFiles[change.Subject] {
				change.Diff, change.Detail = "", node.WithheldDiff
			}
			change.Diff = known.hider.Hide(change.Diff)
		}
	}
	return deltas
}
