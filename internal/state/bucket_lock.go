package state

import (
	"context"
	"encoding/json"
	"errors"

	"slipway/internal/fail"
	"slipway/internal/s3"
)

// contests bounds the tries at an object that others keep changing.
const contests = 5

var errLockLost = errors.New("this run's lock was broken")

func (b *bucketBackend) lock(ctx context.Context) (func() error, error) {
	me := thisRun()
	claim, err := json.Marshal(me)
	if err != nil {
		return nil, err
	}
	// An interrupt must not leave it unknown whether the lock was taken.
	taking, done := linger(ctx)
	defer done()
	unlock := func() error {
		releasing, done := linger(ctx)
		defer done()
		b.lockID = ""
		b.seen = nil
		b.failure = nil
		return b.release(releasing, me.ID)
	}
	taken, err := b.claim(taking, claim)
	if err != nil {
		return nil, err
	}
	if err := b.client.Probe(taking, b.lockKey, taken); err != nil {
		return nil, errors.Join(err, unlock())
	}
	b.lockID = me.ID
	return unlock, nil
}

func (b *bucketBackend) claim(ctx context.Context, claim []byte) (s3.Object, error) {
	for range contests {
		taken, err := b.client.Put(ctx, b.lockKey, claim, "")
		if !errors.Is(err, s3.ErrChanged) {
			return taken, err
		}
		if holder, err := b.holder(ctx); err != nil {
			return taken, err
		} else if holder != nil {
			return taken, fail.Locked.Errorf("%s is locked by %s", b.location(), holder).
				Then("wait for that run to finish; if it has died, run slipway unlock")
		}
	}
	return s3.Object{}, fail.Locked.Errorf("%s is locked by one short run after another", b.location()).Then("run the command again")
}

// holder returns who holds the lock, or nil if there is no lock.
func (b *bucketBackend) holder(ctx context.Context) (*Holder, error) {
	object, err := b.client.Get(ctx, b.lockKey)
	if err != nil || !object.Exists() {
		return nil, err
	}
	var holder Holder
	if json.Unmarshal(object.Data, &holder) != nil || holder.ID == "" {
		holder = Holder{Since: object.Modified}
	}
	holder.version = object.Version
	return &holder, nil
}

func (b *bucketBackend) checkLock(ctx context.Context) error {
	holder, err := b.holder(ctx)
	if err != nil || holder != nil && holder.ID == b.lockID {
		return err
	}
	return fail.Failed.Errorf("%w, so it leaves %s as it is", errLockLost, b.location()).
		Then("find out who ran slipway unlock; run the command again once any run of theirs has ended")
}

// release gives up the lock, unless it has since become another run's.
func (b *bucketBackend) release(ctx context.Context, id string) error {
	holder, err := b.holder(ctx)
	if err == nil && holder != nil && holder.ID == id {
		err = b.client.Delete(ctx, b.lockKey, holder.version)
	}
	if err == nil || errors.Is(err, s3.ErrChanged) {
		return nil
	}
	if advised, ok := errors.AsType[*fail.Error](err); ok {
		err = advised.Err
	}
	return fail.Failed.Errorf("the lock may have been left behind: %w", err).Then("run slipway unlock")
}

// breakLock takes the lock over, gives the state a new version, and only then lets go. So neither the old
// holder nor a new one can read a version in between and carry on. reseal returns nil to leave the state alone.
func (b *bucketBackend) breakLock(ctx context.Context, holder *Holder, reseal func([]byte) ([]byte, error)) error {
	// Someone who cannot finish must not begin.
	if _, _, err := b.resealed(ctx, reseal); err != nil {
		return err
	}
	me := thisRun()
	claim, err := json.Marshal(me)
	if err != nil {
		return err
	}
	ctx, done := linger(ctx)
	defer done()
	if _, err := b.client.Put(ctx, b.lockKey, claim, holder.version); errors.Is(err, s3.ErrChanged) {
		return fail.Refused.Errorf("that lock on %s has ended or changed hands meanwhile, so nothing was changed", b.location()).
			Then("run slipway unlock again to see who holds it now")
	} else if err != nil {
		return err
	}
	for range contests {
		sealed, version, err := b.resealed(ctx, reseal)
		if err == nil && sealed != nil {
			_, err = b.client.Put(ctx, b.stateKey, sealed, version)
		}
		if err == nil {
			return b.release(ctx, me.ID)
		} else if !errors.Is(err, s3.ErrChanged) {
			return err
		}
	}
	return fail.Locked.Errorf("%s is still being saved by %s", b.location(), holder).
		Then("stop that run or let it finish, then run slipway unlock again")
}

func (b *bucketBackend) resealed(ctx context.Context, reseal func([]byte) ([]byte, error)) (sealed []byte, version string, err error) {
	object, err := b.client.Get(ctx, b.stateKey)
	if err == nil && object.Exists() {
		sealed, err = reseal(object.Data)
	}
	return sealed, object.Version, err
}
