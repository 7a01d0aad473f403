package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"slipway/internal/atomicfile"
	"slipway/internal/backup"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/plan"
)

const (
	backupStepID = "cluster/backup"
	// automaticBackup is the path that makes backupStep choose a name in the backups folder.
	automaticBackup = ""
	automaticPrefix = "automatic-"
	automaticKept   = 5

	backupTimeLayout = "20060102T150405Z"
)

// PlanBackup returns the step that writes a backup.
func (c *Cluster) PlanBackup(ctx context.Context, path string, overwrite bool) (*plan.Plan, error) {
	if err := cmp.Or(c.refuseMidRestore(), c.mustExist()); err != nil {
		return nil, err
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return nil, fail.Invalid.Errorf("there is no folder %s", filepath.Dir(path)).Then("make it, or give --out another path")
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fail.Invalid.Errorf("%s is not a regular file", path).Then("give --out the name of a file")
	} else if held, _ := os.Stat(c.StateLocation()); err == nil && os.SameFile(info, held) {
		return nil, fail.Invalid.Errorf("%s is the cluster's state", path).Then("give --out another path")
	} else if err == nil && !overwrite {
		return nil, fail.Refused.Errorf("%s exists", path).Then("choose another name, or pass --overwrite")
	}
	if err := c.attach(ctx); err != nil {
		return nil, err
	}
	step := c.backupStep(path)
	step.Run = func(ctx context.Context) error { return c.backUp(ctx, path, overwrite) }
	result := &plan.Plan{Cluster: c.Name(), Steps: []plan.Step{step}}
	return result, result.Seal()
}

// backupStep saves etcd's data and the record as they are when it runs. The path must be new, or automaticBackup.
func (c *Cluster) backupStep(path string) plan.Step {
	return plan.Step{
		ID: backupStepID, Summary: "back up etcd, the keys and the cluster file",
		Changes: []plan.Change{{Action: plan.Create, Subject: "encrypted backup", Detail: cmp.Or(path, "in the backups folder under state.path")}},
		Next:    "see slipway status and the free disk space, then run the command again",
		Run: func(ctx context.Context) error {
			if path != automaticBackup {
				return c.backUp(ctx, path, false)
			}
			return c.backUpAutomatically(ctx)
		},
	}
}

func (c *Cluster) backupsFolder() string {
	return filepath.Join(c.ledger.store.Folder(), "backups")
}

func (c *Cluster) backUpAutomatically(ctx context.Context) error {
	if err := os.MkdirAll(c.backupsFolder(), 0o700); err != nil {
		return err
	}
	r := c.ledger.read()
	name := fmt.Sprintf("%s%s-%s%s", automaticPrefix, c.options.Now().UTC().Format(backupTimeLayout), r.Versions.Kubernetes, automaticSuffix(r.UID))
	if err := c.backUp(ctx, filepath.Join(c.backupsFolder(), name), true); err != nil {
		return err
	}
	return pruneBackups(c.backupsFolder(), r.UID, name)
}

// automaticSuffix tells a cluster's automatic backups from those of an earlier cluster of the same name.
func automaticSuffix(uid string) string { return fmt.Sprintf("-%.8s.backup", uid) }

// pruneBackups keeps the cluster's newest automatic backups, and removes what killed runs left of others.
func pruneBackups(folder, uid, newest string) error {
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

// backupHeader holds the state, and the cluster file that the data is running.
func (c *Cluster) backupHeader(r *record) (backup.Header, error) {
	encoded, err := json.Marshal(r)
	if err != nil {
		return backup.Header{}, err
	}
	// The present file may have edits that are not applied. A recovered state has no other.
	text := r.Applied
	if text == nil {
		text = c.config.Text
	}
	versions := r.dataVersions()
	text, err = config.WithVersions(text, versions.Kubernetes, versions.Etcd)
	manifest := backup.Manifest{Cluster: c.Name(), UID: r.UID, Taken: c.options.Now().UTC(), Versions: versions}
	return backup.Header{Manifest: manifest, Record: encoded, ClusterFile: text}, err
}

// backUp tries the members in turn.
func (c *Cluster) backUp(ctx context.Context, path string, overwrite bool) error {
	r := c.ledger.read()
	header, err := c.backupHeader(r)
	if err != nil {
		return err
	}
	if err := atomicfile.Sweep(path); err != nil {
		return err
	}
	write := func(snapshot io.Reader) error {
		return backup.Write(path, overwrite, c.ledger.store, header, snapshot, r.holdsKeysFor)
	}
	failures := []error{errors.New("no etcd member gave a snapshot")}
	for _, name := range r.with(config.Etcd) {
		member, err := c.access.Etcd(name)
		if err == nil {
			err = member.Snapshot(ctx, write)
		}
		if link, ok := errors.AsType[*os.LinkError](err); ok && !overwrite && !errors.Is(err, os.ErrExist) {
			return fail.Failed.Errorf("naming the backup %s: %w", path, link.Err).Then("on a file system without hard links, such as exFAT, pass --overwrite")
		}
		// Another member would do no better with this computer's disk, or with these keys.
		if err == nil || isLocalFailure(err) || errors.Is(err, errMissingKey) || ctx.Err() != nil {
			return err
		}
		failures = append(failures, fmt.Errorf("%s: %w", name, err))
	}
	return errors.Join(failures...)
}

// isLocalFailure reports whether a backup failed on this computer's disk.
func isLocalFailure(err error) bool {
	_, onPath := errors.AsType[*os.PathError](err)
	_, onLink := errors.AsType[*os.LinkError](err)
	return onPath || onLink
}
