package etcd

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// DefaultQuota is the size at which a member's database is full, unless quota-backend-bytes says otherwise.
const DefaultQuota = 2 << 30

// ClearFullAlarms lets etcd take writes again. A member that is still over its quota raises the alarm at the next one.
func (c Client) ClearFullAlarms(ctx context.Context) error {
	_, err := ask(ctx, c, func(ctx context.Context, client *clientv3.Client) (*clientv3.AlarmResponse, error) {
		raised, err := client.AlarmList(ctx)
		if err != nil {
			return nil, err
		}
		for _, alarm := range raised.Alarms {
			if alarm.Alarm == etcdserverpb.AlarmType_NOSPACE {
				_, failure := client.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm))
				err = errors.Join(err, failure)
			}
		}
		return raised, err
	})
	return err
}
