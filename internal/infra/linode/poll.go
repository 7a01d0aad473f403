package linode

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/linode/linodego/v2"

	"slipway/internal/infra/cloud"
	"slipway/internal/wait"
)

const (
	pollPause = 3 * time.Second
	// jobLimit allows for a first deployment of an uploaded image.
	jobLimit = 15 * time.Minute

	gone linodego.InstanceStatus = "gone"
)

// poll is one list of the cluster's Linodes, which all who wait share.
type poll struct {
	lock            wait.Mutex
	asked, answered time.Time
	instances       []linodego.Instance
}

// await returns the Linode once it has one of those statuses.
func (d *driver) await(ctx context.Context, instance linodego.Instance, statuses ...linodego.InstanceStatus) (linodego.Instance, error) {
	since := time.Now()
	err := wait.Paced(ctx, fmt.Sprintf("%s to be %s", instance.Label, statuses[0]), jobLimit, pollPause, func(ctx context.Context) error {
		now, err := d.look(ctx, instance, since)
		instance = now
		switch {
		case err != nil:
			return wait.Permanent(err)
		case slices.Contains(statuses, instance.Status):
			return nil
		case instance.Status == gone:
			return wait.Permanent(errors.New("it has been deleted"))
		}
		return fmt.Errorf("it is %s", instance.Status)
	})
	return instance, err
}

// look returns the Linode as it was given until there is a list that was asked for after that time.
func (d *driver) look(ctx context.Context, instance linodego.Instance, since time.Time) (linodego.Instance, error) {
	instances, asked, err := d.latest(ctx)
	if err != nil || !asked.After(since) {
		return instance, err
	}
	if now := cloud.First(instances, func(i linodego.Instance) bool { return i.ID == instance.ID }); now != nil {
		return *now, nil
	}
	// It may have lost its tag, or slipped between two pages.
	now, err := d.instance(ctx, instance.ID)
	if hasStatus(err, http.StatusNotFound) {
		instance.Status = gone
		return instance, nil
	}
	return cloud.OrZero(now), err
}

func (d *driver) latest(ctx context.Context) ([]linodego.Instance, time.Time, error) {
	if err := d.poll.lock.Lock(ctx); err != nil {
		return nil, time.Time{}, err
	}
	defer d.poll.lock.Unlock()
	if time.Since(d.poll.answered) >= pollPause {
		asked := time.Now()
		instances, err := list(ctx, d, (*linodego.Client).ListInstances, filter{Tag: d.mark()})
		if err != nil {
			return nil, asked, err
		}
		d.poll.instances, d.poll.asked, d.poll.answered = instances, asked, time.Now()
	}
	return d.poll.instances, d.poll.asked, nil
}

func (d *driver) instance(ctx context.Context, id int) (*linodego.Instance, error) {
	return call(ctx, d, func(api *linodego.Client) (*linodego.Instance, error) { return api.GetInstance(ctx, id) })
}
