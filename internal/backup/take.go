// Package backup takes a running cluster's backups, and checks that one can be restored. Package backupfile is their format.
package backup

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"slipway/internal/atomicfile"
	"slipway/internal/backupfile"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/record"
	"slipway/internal/remote"
)

// Taker takes the backups of one cluster. Each holds etcd's data and the state as they are at that moment.
type Taker struct {
	Config *config.Cluster
	Store  *record.Store
	Access remote.Access
	Log    *slog.Logger
	Now    func() time.Time
}

// CheckPath refuses a path that a backup must not be written to.
func (t *Taker) CheckPath(path string, overwrite bool) error {
	folder := filepath.Dir(path)
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return fail.Invalid.Errorf("there is no folder %s", folder).Then("make it, or give --out another path")
	}
	existing, err := os.Stat(path)
	if err != nil {
		return nil
	}
	// A state in a bucket has no file.
	stateFile, _ := os.Stat(t.Store.Location())
	switch {
	case !existing.Mode().IsRegular():
		return fail.Invalid.Errorf("%s is not a regular file", path).Then("give --out the name of a file")
	case os.SameFile(existing, stateFile):
		return fail.Invalid.Errorf("%s is the cluster's state", path).Then("give --out another path")
	case !overwrite:
		return fail.Refused.Errorf("%s exists", path).Then("choose another name, or pass --overwrite")
	}
	return nil
}

// Take writes a backup. It tries the members in turn.
func (t *Taker) Take(ctx context.Context, path string, overwrite bool) error {
	st := t.Store.Read()
	header, err := t.header(st)
	if err != nil {
		return err
	}
	if err := atomicfile.Sweep(path); err != nil {
		return err
	}
	write := func(snapshot io.Reader) error {
		verify := func(file *backupfile.File) error { return checkKeysBeforeWriting(file, st) }
		return backupfile.Write(path, overwrite, t.Store.File, header, snapshot, verify)
	}

	failures := []error{errors.New("no etcd member gave a snapshot")}
	for _, name := range st.With(config.Etcd) {
		member, err := t.Access.Etcd(name)
		if err == nil {
			err = member.Snapshot(ctx, write)
		}
		if link, ok := errors.AsType[*os.LinkError](err); ok && !overwrite && !errors.Is(err, os.ErrExist) {
			return fail.Failed.Errorf("naming the backup %s: %w", path, link.Err).
				Then("on a file system without hard links, such as exFAT, pass --overwrite")
		}
		// Another member would do no better with this computer's disk, or with these keys.
		if err == nil || isLocalFailure(err) || errors.Is(err, errMissingKey) || ctx.Err() != nil {
			return err
		}
		failures = append(failures, fail.About(name, err))
	}
	return errors.Join(failures...)
}

// header holds the state, and the cluster file that the data is running.
func (t *Taker) header(st *record.State) (backupfile.Header, error) {
	encoded, err := json.Marshal(st)
	if err != nil {
		return backupfile.Header{}, err
	}
	// The present file may have edits that are not applied. A recovered state has no other.
	text := st.Applied
	if text == nil {
		text = t.Config.Text
	}
	versions := st.DataVersions()
	text, err = config.WithVersions(text, versions.Kubernetes, versions.Etcd)
	manifest := backupfile.Manifest{Cluster: t.Config.Name, UID: st.UID, Taken: t.Now().UTC(), Versions: versions}
	return backupfile.Header{Manifest: manifest, Record: encoded, ClusterFile: text}, err
}

// isLocalFailure reports whether a backup failed on this computer's disk.
func isLocalFailure(err error) bool {
	_, onPath := errors.AsType[*os.PathError](err)
	_, onLink := errors.AsType[*os.LinkError](err)
	return onPath || onLink
}
