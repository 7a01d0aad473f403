package commands

import (
	"context"
	"fmt"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/cluster"
	"slipway/internal/distro"
	"slipway/internal/kubeconfig"
	"slipway/test/sim"
)

// issueKubeconfig runs slipway kubeconfig, and also returns when it did.
func issueKubeconfig(w *sim.World, user string, groups []string, ttl time.Duration) (access kubeconfig.Access, issued time.Time) {
	w.Do(sim.Reading("kubeconfig", func(_ context.Context, c *cluster.Cluster) (err error) {
		issued = time.Now().Truncate(time.Second)
		access, err = c.Kubeconfig(user, groups, ttl)
		return err
	}))
	return access, issued
}

func TestKubeconfigs(t *testing.T) {
	t.Setenv("SLIPWAY_USER", "ana@example.com")
	w := created(t, sim.Small(sim.Local, sim.Plain))
	w.Edit("kubernetes:\n", "kubernetes:\n  api: {endpoint: 'fd00::10'}\n")
	for _, test := range []struct {
		user   string
		groups []string
		ttl    time.Duration
		want   string
	}{
		{"", nil, 0, "slipway:admin:ana@example.com [" + distro.AdminGroup + "] 8760h0m0s"},
		{"ana", nil, 0, "ana [] 8h0m0s"},
		{"ana", []string{"developers"}, time.Hour, "ana [developers] 1h0m0s"},
	} {
		access, issued := issueKubeconfig(w, test.user, test.groups, test.ttl)
		assert.Equal(t, access.Server, "https://[fd00::10]:6443")
		got, err := access.Credentials.Certificate()
		assert.NilError(t, err)
		assert.Equal(t, fmt.Sprintf("%s %v %s", got.Subject.CommonName, got.Subject.Organization, got.NotAfter.Sub(issued)), test.want)
	}
}
