package report

import (
	"context"

	"slipway/internal/backup"
	"slipway/internal/config"
	"slipway/internal/model"
	"slipway/internal/ops"
)

// LastBackup is the newest backup that the control planes know of.
type LastBackup struct {
	backup.Note
	AgeSeconds int64 `json:"ageSeconds"`
}

// noteLastBackup finds the newest backup. It asks only the control planes that have answered already.
func (s *Status) noteLastBackup(ctx context.Context, env *ops.Env, snapshot *model.Snapshot) {
	var controlPlanes []string
	for _, n := range snapshot.Nodes {
		if n.Has(config.ControlPlane) && n.Seen != nil {
			controlPlanes = append(controlPlanes, n.Name)
		}
	}
	note, answered := backup.NewestNote(ctx, env.Remote, controlPlanes)
	s.NoBackup = answered && note == nil
	if note != nil {
		// The computer that took it may have a clock that is ahead.
		age := max(0, env.Now().Sub(note.Taken))
		s.LastBackup = &LastBackup{*note, int64(age.Seconds())}
	}
}
