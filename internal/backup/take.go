// Package backup takes a running cluster's backups, and checks that one can be restored.
// Package backupfile is their format, and package backupstore keeps them.
package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"slipway/internal/backupfile"
	"slipway/internal/backupstore"
	"slipway/internal/config"
	"slipway/internal/etcd"
	"slipway/internal/fail"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

var errNoQuorum = errors.New("no etcd member answers with a quorum")

// Taker takes the backups of one cluster. Each holds etcd's data and the state as they are at that moment.
type Taker struct {
	Config *config.Cluster
	Store  *record.Store
	Access remote.Access
	Log    *slog.Logger
	Now    func() time.Time
}

// Result says what became of a backup.
type Result struct {
	Location string `json:"location"`
	// Survivor names the node whose data it holds, if etcd had no quorum.
	Survivor string `json:"survivor,omitempty"`
	// Deleted lists the older backups that were pruned.
	Deleted []string `json:"deleted,omitempty"`
}

// StoreOf returns the store of a cluster's backups.
func StoreOf(cfg *config.Cluster, store *record.Store) *backupstore.Store {
	return &backupstore.Store{Keys: store.File, StateBucket: cfg.State.S3}
}

// Prepare refuses a destination that a backup must not be written to.
func (t *Taker) Prepare(ctx context.Context, to backupstore.Destination) (*backupstore.Target, error) {
	existing, err := os.Stat(to.Location)
	// A state in a bucket has no file.
	stateFile, _ := os.Stat(t.Store.Location())
	if err == nil && os.SameFile(existing, stateFile) {
		return nil, fail.Invalid.Errorf("%s is the cluster's state", to.Location).Then("give --out another path")
	}
	return StoreOf(t.Config, t.Store).Prepare(ctx, to)
}

// Take writes a backup, and then prunes older ones.
// If etcd has no quorum, it takes the newest data that any member has. dataFile is the path of a member's database.
func (t *Taker) Take(ctx context.Context, target *backupstore.Target, dataFile string) (Result, error) {
	result, err := t.takeWithQuorum(ctx, target)
	if !errors.Is(err, errNoQuorum) {
		return result, err
	}
	if t.isCorrupt(ctx) {
		// This backup would be the newest, and so the one that is restored to get rid of the damage.
		return Result{}, fail.Failed.Errorf("%w, so a backup might hold the damage", etcd.ErrCorrupt).
			Then("run slipway restore with an earlier backup, or with a scheduled snapshot as docs/runbooks/etcd.md says")
	}
	return t.takeFromSurvivor(ctx, target, dataFile)
}

// isCorrupt reports whether any member says that the alarm CORRUPT stands.
func (t *Taker) isCorrupt(ctx context.Context) bool {
	failures := wait.Errors(t.Store.Read().With(config.Etcd), func(name string) error {
		member, err := t.Access.Etcd(name)
		if err == nil {
			_, err = member.Status(ctx)
		}
		return err
	})
	return errors.Is(errors.Join(failures...), etcd.ErrCorrupt)
}

// takeWithQuorum backs up the snapshot of the first member that gives a whole one, and then prunes.
// It fails with errNoQuorum if none begins to.
func (t *Taker) takeWithQuorum(ctx context.Context, target *backupstore.Target) (Result, error) {
	var failures []error
	summary := errNoQuorum
	for _, name := range t.Store.Read().With(config.Etcd) {
		var result Result
		memberErr, err := t.fromMember(ctx, name, remote.Etcd.Snapshot, func(snapshot io.Reader) (err error) {
			summary = errors.New("no etcd member gave a whole snapshot")
			result, err = t.save(ctx, target, snapshot, "")
			return err
		})
		switch {
		case err != nil:
			return Result{}, err
		case memberErr == nil:
			return t.prune(ctx, target, result)
		}
		failures = append(failures, fail.About(name, memberErr))
	}
	return Result{}, errors.Join(summary, errors.Join(failures...))
}

// save stores the snapshot with the state, and notes that on the control planes.
func (t *Taker) save(ctx context.Context, target *backupstore.Target, snapshot io.Reader, survivor string) (Result, error) {
	st := t.Store.Read()
	header, err := t.header(st)
	if err != nil {
		return Result{}, err
	}
	header.Manifest.Survivor = survivor
	check := func(file *backupfile.File) error { return checkKeysBeforeWriting(file, st) }
	location, err := target.Save(ctx, backupfile.Draft{Keys: t.Store.File, Header: header, Snapshot: snapshot, Check: check})
	if err != nil {
		return Result{}, err
	}
	t.leaveNote(ctx, header.Manifest, location)
	return Result{Location: location, Survivor: survivor}, nil
}

func (t *Taker) prune(ctx context.Context, target *backupstore.Target, result Result) (Result, error) {
	pruned, err := target.Prune(ctx, backupstore.Owner{Cluster: t.Config.Name, UID: t.Store.Read().UID})
	for _, doubt := range pruned.Doubtful {
		t.Log.Warn("a file that is named as this cluster's backup was neither counted nor deleted: " + doubt)
	}
	result.Deleted = pruned.Deleted
	if err != nil {
		return result, fmt.Errorf("the backup %s is whole, but older ones are left: %w", result.Location, err)
	}
	return result, nil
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
