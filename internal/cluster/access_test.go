package cluster

import (
	"fmt"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/distro"
)

func TestKubeconfigs(t *testing.T) {
	isolate(t)
	dir, now := t.TempDir(), time.Now().Truncate(time.Second)
	create(t, dir, "")
	c := open(t, dir, `kubernetes: {api: {endpoint: "fd00::10"}}`)
	defer c.Close()
	c.options.Now = func() time.Time { return now }
	for _, test := range []struct {
		user   string
		groups []string
		ttl    time.Duration
		want   string
	}{
		{"", nil, 0, "admin [" + distro.AdminGroup + "] 8760h0m0s"},
		{"ana", nil, 0, "ana [] 8h0m0s"},
		{"ana", []string{"developers"}, time.Hour, "ana [developers] 1h0m0s"},
	} {
		access, err := c.Kubeconfig(test.user, test.groups, test.ttl)
		assert.NilError(t, err)
		assert.Equal(t, access.Server, "https://[fd00::10]:6443")
		got, err := access.Credentials.Certificate()
		assert.NilError(t, err)
		assert.Equal(t, fmt.Sprintf("%s %v %s", got.Subject.CommonName, got.Subject.Organization, got.NotAfter.Sub(now)), test.want)
	}
}

// The API rejects a Node with two taints of one key and effect.
func TestControlPlaneIsTaintedOnce(t *testing.T) {
	isolate(t)
	for _, taints := range []string{"", `"node-role.kubernetes.io/control-plane=true:NoSchedule"`} {
		c := open(t, t.TempDir(), "pools: [{name: cp, roles: [control-plane, etcd], taints: ["+taints+"]}]")
		c.Close()
		assert.Equal(t, len(registration(&distro.Node{Node: c.config.Nodes()[0]}, "").Taints), 1)
	}
}
