package aws

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
	"slipway/internal/wait"
)

const (
	instanceLimit   = 15 * time.Minute
	valuesPerFilter = 200
)

// watcher shares one poll among all who wait for an instance.
type watcher struct {
	lock    wait.Mutex
	polled  time.Time
	watched map[string]*sample
}

type sample struct {
	taken bool
	// instance is nil if it was not listed.
	instance *types.Instance
}

func (w *watcher) forget(id string) {
	_ = w.lock.Lock(context.Background()) // that context never ends
	defer w.lock.Unlock()
	delete(w.watched, id)
}

// await gives check each sample of the instance that was taken after the call.
func (d *driver) await(ctx context.Context, id, what string, check func(*types.Instance) (pending string, _ error)) error {
	w := &d.watcher
	defer w.forget(id)
	return request.Poll(ctx, what, instanceLimit, request.PollPause, func() (string, error) {
		var latest sample
		err := w.lock.Do(ctx, func() (err error) {
			if w.watched == nil {
				w.watched = map[string]*sample{}
			}
			if w.watched[id] == nil {
				w.watched[id] = &sample{}
			}
			if time.Since(w.polled) >= request.PollPause {
				err = d.sampleWatched(ctx)
			}
			latest = *w.watched[id]
			return err
		})
		if err != nil || !latest.taken {
			return "no answer yet", err
		}
		return check(latest.instance)
	})
}

func (d *driver) sampleWatched(ctx context.Context) error {
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(d.watcher.watched)), valuesPerFilter) {
		found, err := d.instances(ctx, filter("instance-id", ids...))
		if err != nil {
			return err
		}
		for _, id := range ids {
			*d.watcher.watched[id] = sample{true, cloud.First(found, func(i types.Instance) bool {
				return ptr.Deref(i.InstanceId, "") == id
			})}
		}
	}
	d.watcher.polled = time.Now()
	return nil
}
