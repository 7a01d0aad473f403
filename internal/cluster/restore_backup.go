package cluster

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"slipway/internal/backup"
	"slipway/internal/plan"
)

// replacedPrefix starts the names of the backups that restores take. None is ever pruned, since a second restore would push out the first's.
const replacedPrefix = "before-restore-"

// backupSteps save the data that the restore replaces, if a member answers. r is the state that goes with that data.
func (re *restoration) backupSteps(r *record) []plan.Step {
	if re.newestMember == "" {
		return nil
	}
	return []plan.Step{{
		ID: backupStepID, Summary: "back up the data that the restore replaces",
		Changes: []plan.Change{{Action: plan.Create, Subject: "encrypted backup", Detail: "in the backups folder under state.path"}},
		Next:    "this run has stopped nothing; make room in " + re.backupsFolder() + ", then restore again",
		Run:     func(ctx context.Context) error { return re.backUpReplaced(ctx, r) },
	}}
}

// backUpReplaced demands neither a quorum nor readable Secrets, since the lack of those may be the reason for the restore.
func (re *restoration) backUpReplaced(ctx context.Context, r *record) error {
	if err := os.MkdirAll(re.backupsFolder(), 0o700); err != nil {
		return err
	}
	header, err := re.backupHeader(r)
	if err != nil {
		return err
	}
	member, err := re.access.Etcd(re.newestMember)
	if err != nil {
		return err
	}
	path := filepath.Join(re.backupsFolder(), replacedPrefix+header.Manifest.Taken.Format(backupTimeLayout)+".backup")
	err = member.LocalSnapshot(ctx, func(snapshot io.Reader) error {
		return backup.Write(path, true, re.ledger.store, header, snapshot, nil)
	})
	if err == nil || isLocalFailure(err) || ctx.Err() != nil {
		return err
	}
	re.options.Log.Warn("etcd gave no snapshot, so the data that is replaced stays only on its nodes", "cause", headline(err))
	return nil
}
