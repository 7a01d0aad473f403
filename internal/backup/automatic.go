package backup

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"slipway/internal/backupfile"
	"slipway/internal/backupstore"
	"slipway/internal/fail"
	"slipway/internal/record"
	"slipway/internal/remote"
)

// These backups are taken without being asked for, and go in the backups folder beside the state.

const keptBeforeUpgrades = 5

// besideState prepares the backups folder, in the state's bucket or on the disk.
func (t *Taker) besideState(ctx context.Context, series backupstore.Series, keep int) (*backupstore.Target, error) {
	to := backupstore.Destination{Series: series, Keep: keep}
	if bucket := t.Config.State.S3; bucket != nil {
		to.Location = bucket.BackupsURL(t.Config.Name)
		return t.Prepare(ctx, to)
	}
	to.Location = filepath.Join(t.Store.File.Folder(), "backups")
	if err := os.MkdirAll(to.Location, 0o700); err != nil {
		return nil, fail.Failed.Errorf("%w", err).Then("check that %s is a folder or can be made, and that its disk has room", to.Location)
	}
	return t.Prepare(ctx, to)
}

// Automatic takes the backup that an upgrade begins with, and keeps only the newest few of those.
func (t *Taker) Automatic(ctx context.Context) error {
	target, err := t.besideState(ctx, backupstore.BeforeUpgrade, keptBeforeUpgrades)
	if err != nil {
		return err
	}
	_, err = t.takeWithQuorum(ctx, target)
	return err
}

// BeforeRestore saves the data that a restore replaces, from that node's member, with the state that goes with it.
// It demands neither a quorum nor readable Secrets, since the lack of those may be the reason for the restore.
// None of these is ever pruned, since a second restore would push out the backup of the first.
func (t *Taker) BeforeRestore(ctx context.Context, machine string, st *record.State) error {
	target, err := t.besideState(ctx, backupstore.BeforeRestore, 0)
	if err != nil {
		return err
	}
	header, err := t.header(st)
	if err != nil {
		return err
	}
	memberErr, err := t.fromMember(ctx, machine, remote.Etcd.LocalSnapshot, func(snapshot io.Reader) error {
		_, err := target.Save(ctx, backupfile.Draft{Keys: t.Store.File, Header: header, Snapshot: snapshot})
		return err
	})
	if memberErr != nil {
		t.Log.Warn("etcd gave no snapshot, so the data that is replaced stays only on its nodes", "cause", fail.Headline(memberErr))
	}
	if err != nil {
		return err
	}
	// This deletes only what killed runs have left.
	_, err = t.prune(ctx, target, Result{Location: target.String()})
	return err
}
