package backup

import (
	"context"
	"errors"
	"io"

	"slipway/internal/backupfile"
	"slipway/internal/backupstore"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/node"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

// survivor is one member's data, in a temporary file.
type survivor struct {
	name     string
	data     *backupfile.File
	revision int64
}

// DescribeSurvivor ends a sentence about a backup that was taken without a quorum.
func DescribeSurvivor(name string) string {
	return "was taken from " + name + " while etcd had no quorum, so it may lack writes that other members had"
}

// takeFromSurvivor backs up the newest data that any member has. That may be older than the last backup, so it prunes none.
func (t *Taker) takeFromSurvivor(ctx context.Context, target *backupstore.Target, dataFile string) (Result, error) {
	names := t.Store.Read().With(config.Etcd)
	survivors, failures := wait.Map(names, func(name string) (*survivor, error) {
		s, err := t.readSurvivor(ctx, name, dataFile)
		return s, fail.About(name, err)
	})
	var newest *survivor
	for _, s := range survivors {
		if s == nil {
			continue
		}
		defer s.data.Close()
		if newest == nil || s.revision > newest.revision {
			newest = s
		}
	}
	if newest == nil {
		return Result{}, fail.Failed.Errorf("%w, and no member's data could be read:\n%w", errNoQuorum, errors.Join(failures...)).
			Then("bring back one etcd node with its disk, or put its new address in the file if it has moved, and back up again; " +
				"if all are lost, run slipway restore with an earlier backup")
	}
	for _, failure := range failures {
		if failure != nil {
			t.Log.Warn("a member that may have newer data was left out: " + failure.Error())
		}
	}
	var result Result
	err := newest.data.WithSnapshot(func(snapshot io.Reader) (err error) {
		result, err = t.save(ctx, target, snapshot, newest.name)
		return err
	})
	return result, err
}

// readSurvivor asks the member for a snapshot. If it does not answer, as after a start without a quorum, its data file serves.
func (t *Taker) readSurvivor(ctx context.Context, name, dataFile string) (*survivor, error) {
	s := &survivor{name: name}
	receive := func(data io.Reader) (err error) {
		s.data, err = backupfile.Receive(data, "its data", nil)
		return err
	}
	memberErr, err := t.fromMember(ctx, name, remote.Etcd.LocalSnapshot, receive)
	if memberErr != nil {
		err = node.ReadDataFile(ctx, t.Access.Host(name), dataFile, receive)
	}
	if err != nil {
		return nil, errors.New(fail.Headline(err))
	}
	contents, err := s.data.Contents()
	if err == nil && !IsOwnSnapshot(t.Config, t.Store.Read(), contents) {
		err = errors.New("its data is not this cluster's")
	}
	if err != nil {
		s.data.Close()
		return nil, errors.New(fail.Headline(err))
	}
	s.revision = contents.Revision
	return s, nil
}
