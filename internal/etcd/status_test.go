package etcd

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"gotest.tools/v3/assert"
)

func TestAlarmsAmongErrors(t *testing.T) {
	for _, c := range []struct {
		reported []string
		want     Status
		problem  string
	}{
		{nil, Status{}, ""},
		{[]string{"memberID:7 alarm:NOSPACE "}, Status{Full: true, Alarms: []string{NoSpace}}, ""},
		{[]string{"memberID:77  alarm:NOSPACE"}, Status{Full: true}, ""},
		{[]string{"memberID:7 alarm:CORRUPT"}, Status{Alarms: []string{Corrupt}}, ErrCorrupt.Error()},
		{[]string{"alarm:CORRUPT"}, Status{}, ErrCorrupt.Error()},
		{[]string{"etcdserver: no leader", "memberID:8 alarm:NOSPACE"}, Status{Full: true}, "etcd reports: etcdserver: no leader"},
	} {
		status := Status{ID: 7}
		err := status.noteErrors(c.reported)
		c.want.ID = status.ID
		assert.DeepEqual(t, status, c.want)
		if c.problem == "" {
			assert.NilError(t, err)
		} else {
			assert.Error(t, err, c.problem)
		}
	}
}

func TestQuotaInMetrics(t *testing.T) {
	for value, want := range map[string]int64{"2.147483648e+09": 2 << 30, "2e+07": 20_000_000, "-1": 0} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, "# TYPE etcd_server_quota_backend_bytes gauge\netcd_server_quota_backend_bytes %s\n", value)
		}))
		defer server.Close()
		client := Client{Dial: func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
		}}
		quota, err := client.quotaInMetrics(t.Context())
		assert.NilError(t, err)
		assert.Equal(t, quota, want)
	}
}
