package etcd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// metricsURL is where every member serves its metrics, as its own machine sees it.
const metricsURL = "http://127.0.0.1:2381/metrics"

// Compact drops all history, and returns once this member has erased it. It takes as long as ctx allows.
func (c Client) Compact(ctx context.Context) error {
	revision, err := c.Revision(ctx)
	if err != nil {
		return err
	}
	client, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	_, err = client.Compact(ctx, revision, clientv3.WithCompactPhysical())
	// The member waits for an earlier compaction to end before it gives this answer.
	if errors.Is(err, rpctypes.ErrCompacted) {
		return nil
	}
	return err
}

// Defragment writes the member's database anew, without its free space. The member serves nothing meanwhile.
// It takes as long as ctx allows.
func (c Client) Defragment(ctx context.Context) error {
	client, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	_, err = client.Defragment(ctx, endpoint)
	return err
}

// ClearAlarms clears every member's alarm of that kind. A member that is still over its quota raises NoSpace at the next write.
func (c Client) ClearAlarms(ctx context.Context, kind string) error {
	_, err := ask(ctx, c, func(ctx context.Context, client *clientv3.Client) (*clientv3.AlarmResponse, error) {
		raised, err := client.AlarmList(ctx)
		if err != nil {
			return nil, err
		}
		for _, alarm := range raised.Alarms {
			if alarm.Alarm.String() == kind {
				_, failure := client.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm))
				err = errors.Join(err, failure)
			}
		}
		return raised, err
	})
	return err
}

// isCompacted reports whether the revision before this one is gone.
func isCompacted(ctx context.Context, client *clientv3.Client, revision int64) bool {
	_, err := client.Get(ctx, "health", clientv3.WithRev(revision-1), clientv3.WithSerializable())
	return errors.Is(err, rpctypes.ErrCompacted)
}

// quotaInMetrics returns the quota that the member runs with, or 0 if it has none.
func (c Client) quotaInMetrics(ctx context.Context) (int64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, metricsURL, nil)
	if err != nil {
		return 0, err
	}
	transport := &http.Transport{
		DialContext:       func(ctx context.Context, _, address string) (net.Conn, error) { return c.Dial(ctx, address) },
		DisableKeepAlives: true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, fmt.Errorf("reading its metrics: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if value, found := strings.CutPrefix(lines.Text(), "etcd_server_quota_backend_bytes "); found {
			quota, err := strconv.ParseFloat(value, 64)
			return max(int64(quota), 0), err
		}
	}
	return 0, errors.Join(errors.New("its metrics have no quota"), lines.Err())
}
