//go:build e2e

package e2e

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestSafetyJoinToken follows the tokens in the user data of a cloud's machines, which pods can read.
func TestSafetyJoinToken(t *testing.T) {
	runsIn(t, full)
	cloud := newHetzner(t)
	c := newOnCloud(t, cloud, provider(cloud, "hetzner", "location: fsn1")+`kubernetes: {version: `+kubernetes+`}
artifacts: {mirror: '`+cloud.Mirror(t, kubernetes).URL+`'}
pools:
  - {name: cp, count: 1, roles: [control-plane, etcd, worker]}
  - {name: work, count: 1, roles: [worker], join: self}
`)
	run := c.Begin(t, "apply", "--yes")
	run.AwaitStep(t, "start", "machine/work-1")
	k := c.Kubectl(t)
	tokens := func(t *testing.T) []string {
		return strings.Fields(k.Run(t, "-n", "kube-system", "get", "secrets", "--field-selector", "type=bootstrap.kubernetes.io/token", "-o", "name").OK(t))
	}
	made := tokens(t)
	assert.Assert(t, cmp.Len(made, 1))
	stored := k.Run(t, "-n", "kube-system", "get", made[0], "-o", "json").OK(t)
	harness.Eventually(t, "the worker's boot", func() error {
		if len(cloud.Booted()) < 2 {
			return errors.New("it has not begun")
		}
		return nil
	})
	run.Kill(t)

	step := inOrder(t)
	step("the machine deletes its token without slipway", func(t *testing.T) {
		harness.Eventually(t, "the worker's Node", func() error { return k.Run(t, "get", "node", "work-1").Err() })
		worker := cloud.Console(t, c.Name+"-work-1")
		worker.AwaitCloudInit(t).OK(t)
		assert.Assert(t, cmp.Len(tokens(t), 0))
		assert.Check(t, cmp.Contains(k.Run(t, "get", "node", "work-1", "-o", "jsonpath={.spec.taints[*].key}").OK(t), "slipway/unadopted"))
		assert.Check(t, cmp.Equal(worker.Sh(t, "find /var/lib/slipway -name token -o -name bootstrap.conf"), ""))
	})
	step("apply deletes one that the machine could not", func(t *testing.T) {
		c.Write(t, "token.json", regexp.MustCompile(`"(resourceVersion|uid)": "[^"]*"`).ReplaceAllString(stored, `"$1": ""`))
		k.Run(t, "create", "-f", c.Path("token.json")).OK(t)
		expectInOrder(t, c.apply(t).Output(), `done +node/work-1/revoke`, `start +node/work-1/admit`)
		assert.Check(t, cmp.Len(tokens(t), 0))
		assert.NilError(t, k.Ready(t, "cp-1", "work-1"))
	})
	step("and one whose node has left the file", func(t *testing.T) {
		c.Write(t, "token.json", strings.ReplaceAll(c.Read(t, "token.json"), "work-1", "work-2"))
		k.Run(t, "create", "-f", c.Path("token.json")).OK(t)
		c.apply(t)
		assert.Check(t, cmp.Len(tokens(t), 0))
	})
	step("a token for many machines stays", func(t *testing.T) {
		c.run(t, "userdata", "--pool", "work").OK(t)
		c.apply(t)
		assert.Check(t, cmp.Len(tokens(t), 1))
		assert.Check(t, !strings.Contains(k.Run(t, "-n", "kube-system", "get", "roles", "-o", "name").OK(t), strings.TrimPrefix(tokens(t)[0], "secret/")))
	})
}
