package backup

import (
	"context"
	"errors"
	"io"

	"slipway/internal/backupfile"
	"slipway/internal/remote"
)

// snapshotRequest is remote.Etcd's Snapshot or LocalSnapshot.
type snapshotRequest func(remote.Etcd, context.Context, func(io.Reader) error) error

// fromMember hands the snapshot of the machine's member to use, and says whose fault a failure is.
// Another member may do better after memberErr. None would after err, which is the fault of a disk, a bucket or the keys.
func (t *Taker) fromMember(ctx context.Context, machine string, ask snapshotRequest, use func(io.Reader) error) (memberErr, err error) {
	member, err := t.Access.Etcd(machine)
	if err != nil {
		return err, nil
	}
	var stream *watchedReader
	err = ask(member, ctx, func(snapshot io.Reader) error {
		stream = &watchedReader{Reader: snapshot}
		return use(stream)
	})
	membersFault := stream == nil || stream.broke || errors.Is(err, backupfile.ErrDamaged)
	if membersFault && ctx.Err() == nil {
		return err, nil
	}
	return nil, err
}

// watchedReader notes whether a read has failed.
type watchedReader struct {
	io.Reader
	broke bool
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	w.broke = w.broke || err != nil && !errors.Is(err, io.EOF)
	return n, err
}
