//go:build e2e && live

// Package live takes a small cluster through its life on a real cloud account, which costs money.
// Only `make e2e-hetzner`, `e2e-linode` and `e2e-aws` run it there.
package live

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/report"
	"slipway/test/harness"
)

var (
	cloudName  = flag.String("spend-money-on", "", "the `cloud` whose account pays: hetzner, linode or aws")
	place      = flag.String("place", "", "the location or `region`, in place of the cloud's default here")
	network    = flag.String("network", "10.0.0.0/16", "the machines' private `range`")
	kubernetes = flag.String("kubernetes", "", "`entries` to add under the file's kubernetes key")
	extra      = flag.String("extra", "", "`lines` to add to the cluster file")
)

type account struct {
	placeKey, place, distribution string
	// One of credentials must be set.
	credentials []string
}

var accounts = map[string]account{
	"hetzner": {"location", "fsn1", "plain", []string{"HCLOUD_TOKEN"}},
	"linode":  {"region", "us-east", "kubeadm", []string{"LINODE_TOKEN"}},
	"aws":     {"region", "eu-west-1", "plain", []string{"AWS_ACCESS_KEY_ID", "AWS_PROFILE"}},
}

func TestMain(m *testing.M) {
	flag.Parse()
	a, known := accounts[*cloudName]
	switch {
	case !known:
		fmt.Fprintln(os.Stderr, "refusing to run: this test costs money, and no cloud was named\nnext: run make e2e-hetzner, e2e-linode or e2e-aws")
	case !slices.ContainsFunc(a.credentials, func(name string) bool { return os.Getenv(name) != "" }):
		fmt.Fprintf(os.Stderr, "refusing to run: there are no credentials for %s, where this test costs money\nnext: set %s\n", *cloudName, strings.Join(a.credentials, " or "))
	default:
		fmt.Fprintf(os.Stderr, "This costs money: it makes up to six small servers and a load balancer on %s, and then destroys them.\n", *cloudName)
		os.Exit(harness.RunUnsealed(m))
	}
	os.Exit(1)
}

func TestLifecycle(t *testing.T) {
	a := accounts[*cloudName]
	if *place != "" {
		a.place = *place
	}
	c := harness.NewLiveCluster(t, fmt.Sprintf(`provider: {%s: {%s: %s, network: %s}}
kubernetes: {distribution: %s, %s}
pools:
  - {name: cp, count: 3, roles: [control-plane, etcd, worker]}
  - {name: work, count: 1, roles: [worker], private: true}
%s
`, *cloudName, a.placeKey, a.place, *network, a.distribution, *kubernetes, *extra))
	expectNodes := func(count int) {
		t.Helper()
		status := harness.Decode[report.Status](t, c.Slipway(t, "status", "-o", "json").OK(t))
		assert.Assert(t, cmp.Len(status.Nodes, count))
	}

	t.Log(c.Apply(t).Stdout)
	expectNodes(4)
	assert.Check(t, cmp.Contains(c.Check(t), "pod-to-pod"))

	before := c.Slipway(t, "output", "-o", "json").OK(t)
	c.Edit(t, harness.File, "work, count: 1", "work, count: 2")
	c.Apply(t)
	expectNodes(5)
	c.Edit(t, harness.File, "work, count: 2", "work, count: 1")
	removes := c.Pending(t).Removes
	assert.Assert(t, cmp.Len(removes, 1))
	c.Apply(t, "--allow-remove", removes[0])
	assert.Equal(t, c.Slipway(t, "output", "-o", "json").OK(t), before)

	t.Log(c.Slipway(t, "destroy", "--confirm", c.Name).OK(t))
	// Anything left under the cluster's names would be a stranger's to a new plan, which would refuse it.
	c.Pending(t)
}
