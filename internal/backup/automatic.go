package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"slipway/internal/backupfile"
	"slipway/internal/fail"
	"slipway/internal/record"
)

// These backups are taken without being asked for, and go in the backups folder beside the state.

const (
	automaticPrefix = "automatic-"
	automaticKept   = 5
	// replacedPrefix starts the names of the backups that restores take.
	// None is ever pruned, since a second restore would push out the backup of the first.
	replacedPrefix = "before-restore-"

	timeLayout = "20060102T150405Z"
)

// makeFolder returns the backups folder.
func (t *Taker) makeFolder() (string, error) {
	folder := filepath.Join(t.Store.File.Folder(), "backups")
	return folder, os.MkdirAll(folder, 0o700)
}

// Automatic takes the backup that an upgrade begins with, and keeps only the newest few of those.
func (t *Taker) Automatic(ctx context.Context) error {
	folder, err := t.makeFolder()
	if err != nil {
		return err
	}
	st := t.Store.Read()
	name := automaticPrefix + t.Now().UTC().Format(timeLayout) + "-" + st.Versions.Kubernetes + automaticSuffix(st.UID)
	if err := t.Take(ctx, filepath.Join(folder, name), true); err != nil {
		return err
	}
	return prune(folder, st.UID, name)
}

// automaticSuffix tells a cluster's automatic backups from those of an earlier cluster of the same name.
func automaticSuffix(uid string) string { return fmt.Sprintf("-%.8s.backup", uid) }

// prune keeps the cluster's newest automatic backups, and removes what killed runs left of others.
func prune(folder, uid, newest string) error {
	entries, err := os.ReadDir(folder)
	kept := 1
	for _, entry := range slices.Backward(entries) {
		name := entry.Name()
		older := strings.HasPrefix(name, automaticPrefix) && strings.HasSuffix(name, automaticSuffix(uid)) && name != newest
		partial := strings.HasPrefix(name, "."+automaticPrefix) || strings.HasPrefix(name, "."+replacedPrefix)
		switch {
		case older && kept < automaticKept:
			kept++
		case older || partial:
			err = errors.Join(err, os.Remove(filepath.Join(folder, name)))
		}
	}
	return err
}

// BeforeRestore saves the data that a restore replaces, from that node's member, with the state that goes with it.
// It demands neither a quorum nor readable Secrets, since the lack of those may be the reason for the restore.
func (t *Taker) BeforeRestore(ctx context.Context, machine string, st *record.State) error {
	folder, err := t.makeFolder()
	if err != nil {
		return err
	}
	header, err := t.header(st)
	if err != nil {
		return err
	}
	member, err := t.Access.Etcd(machine)
	if err != nil {
		return err
	}
	path := filepath.Join(folder, replacedPrefix+header.Manifest.Taken.Format(timeLayout)+".backup")
	err = member.LocalSnapshot(ctx, func(snapshot io.Reader) error {
		return backupfile.Write(path, true, t.Store.File, header, snapshot, nil)
	})
	if err == nil || isLocalFailure(err) || ctx.Err() != nil {
		return err
	}
	t.Log.Warn("etcd gave no snapshot, so the data that is replaced stays only on its nodes", "cause", fail.Headline(err))
	return nil
}
