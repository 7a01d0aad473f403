package state

import (
	"context"
	"errors"
	"path"
	"time"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/s3"
)

// grace is how long a write may go on after Ctrl-C or --timeout.
const grace = 20 * time.Second

// bucketBackend keeps the state in an object, and its lock in another. The Store serialises its use.
//
// A save is one request, conditional on the version last seen. It need not look at the lock, because
// breaking the lock gives the state a new version. So the lock is checked only where that would be
// missed: after a version has been read, and where there is none yet.
type bucketBackend struct {
	client            *s3.Bucket
	endpoint          string
	stateKey, lockKey string

	// lockID is set while this run holds the lock.
	lockID string
	// seen is the state as last read or written under the lock. Its version is empty if there is none.
	seen *s3.Object
	// failure is that of the last write.
	failure error
}

func newBucketBackend(cfg config.S3, clusterName string) *bucketBackend {
	return &bucketBackend{
		client: s3.New(cfg), endpoint: cfg.Endpoint,
		stateKey: path.Join(cfg.Prefix, clusterName, stateName), lockKey: path.Join(cfg.Prefix, clusterName, "lock"),
	}
}

func (b *bucketBackend) location() string { return b.client.URL(b.stateKey) }

// address returns where the state's object is, in a form that tells one object store from another.
func (b *bucketBackend) address() string {
	if b.endpoint == "" {
		return b.location()
	}
	return b.location() + " at " + b.endpoint
}

func (b *bucketBackend) read(ctx context.Context) ([]byte, bool, error) {
	if b.seen != nil {
		return b.seen.Data, b.seen.Exists(), nil
	}
	object, err := b.client.Get(ctx, b.stateKey)
	if err != nil {
		return nil, false, err
	}
	if b.lockID != "" {
		if err := b.checkLock(ctx); err != nil {
			return nil, false, err
		}
		b.seen = &object
	}
	return object.Data, object.Exists(), nil
}

func (b *bucketBackend) write(ctx context.Context, sealed []byte) error {
	// After Ctrl-C, a store that is down costs one wait, and not one for every step that wants to save.
	if ctx.Err() == nil || b.failure == nil {
		ctx, done := linger(ctx)
		defer done()
		b.failure = b.put(ctx, sealed)
	}
	return b.failure
}

func (b *bucketBackend) put(ctx context.Context, sealed []byte) error {
	first := !b.seen.Exists()
	if first {
		if err := b.checkLock(ctx); err != nil {
			return err
		}
	}
	written, err := b.client.Put(ctx, b.stateKey, sealed, b.seen.Version)
	if err == nil && first {
		err = b.checkLock(ctx)
	}
	if err != nil {
		return b.explain(ctx, err)
	}
	b.seen = &written
	return nil
}

func (b *bucketBackend) remove(ctx context.Context) error {
	if _, found, err := b.read(ctx); err != nil || !found {
		return err
	}
	// Many stores ignore the condition on a delete.
	if err := b.checkLock(ctx); err != nil {
		return err
	}
	if err := b.client.Delete(ctx, b.stateKey, b.seen.Version); err != nil {
		return b.explain(ctx, err)
	}
	b.seen = &s3.Object{}
	return nil
}

// explain says why a condition was lost.
func (b *bucketBackend) explain(ctx context.Context, err error) error {
	if !errors.Is(err, s3.ErrChanged) {
		return err
	}
	if err := b.checkLock(ctx); errors.Is(err, errLockLost) {
		return err
	}
	return fail.Failed.Errorf("%s has changed since this run read it, so it was not overwritten", b.location()).
		Then("run the command again, which starts from the state as it is now")
}

// linger returns a context that outlasts ctx by grace.
func linger(ctx context.Context) (context.Context, func()) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return lingering, func() { stop(); cancel() }
}
