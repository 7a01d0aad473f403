package cluster

import (
	"bytes"
	"context"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
)

// PlannedWhole reports whether the last plan covers all of the file.
func (c *Cluster) PlannedWhole() bool { return c.plannedWhole }

// NoteApplied keeps the file in the state, once its plan has run.
func (c *Cluster) NoteApplied(ctx context.Context) error {
	c.ledger.store.NoteSeen(c.ledger.read().Files.Run)
	if !c.plannedWhole {
		return nil
	}
	return c.KeepFile(ctx)
}

// KeepFile stores the file as the one that every node runs, for backups and rehearsals.
func (c *Cluster) KeepFile(ctx context.Context) error {
	if bytes.Equal(c.ledger.read().Applied, c.config.Text) {
		return nil
	}
	return c.ledger.annotate(ctx, func(r *record) { r.Applied = c.config.Text })
}

// LastApplied returns the file of the last apply that finished, or nil, and the versions that all nodes last ran.
func (c *Cluster) LastApplied() (*config.Cluster, artifact.Versions, error) {
	r := c.ledger.read()
	if r.Applied == nil {
		return nil, r.progress().Settled, nil
	}
	origin := c.config.Origin
	origin.Name += " as last applied"
	applied, err := config.Parse(r.Applied, origin)
	if err != nil {
		return nil, artifact.Versions{}, fail.Refused.Errorf("%s", headline(err)).Then("put back what it refers to, or pass --fresh")
	}
	applied.Name, applied.Text = c.Name(), r.Applied
	return applied, r.progress().Settled, nil
}
