package cluster

import (
	"context"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/node"
)

const twoWorkers = "pools: [{name: cp, roles: [control-plane, etcd]}, {name: work, roles: [worker], count: 2}]\n"

func TestAMissingInputIsRefusedBeforeAMachineIsMade(t *testing.T) {
	isolate(t)
	c := open(t, t.TempDir(), twoWorkers+"kubernetes: {extraArgs: {apiServer: {audit-policy-file: /etc/audit.yaml, audit-log-path: /var/log/a.log}}}")
	defer c.Close()
	_, err := c.Plan(context.Background())
	assert.ErrorContains(t, err, "cp-1: kubernetes.extraArgs.apiServer.audit-policy-file names /etc/audit.yaml, which is neither")
	assert.Equal(t, fail.KindOf(err), fail.Refused)
	assert.Assert(t, !strings.Contains(err.Error(), "a.log"))
}

func TestACrashingServiceIsInThePlan(t *testing.T) {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, twoWorkers)
	c := open(t, dir, twoWorkers)
	defer c.Close()
	p, _, err := planRunning(t, c, func(*member, node.Service) condition { return intact })
	assert.NilError(t, err)

	// The machine cannot be dialled, so the verdict is given.
	m := p.member("work-2")
	m.crashing = map[string]error{distro.Kubelet: errNoMachine}
	m.deltas = p.deltas(m, m.services, m.seen, p.before.genuine)
	result, err := p.compose(context.Background(), nil)
	assert.NilError(t, err)
	var ids []string
	for _, step := range result.Steps {
		ids = append(ids, step.ID)
	}
	assert.Assert(t, slices.Contains(ids, "node/work-2/kubelet") && slices.Contains(ids, readyStep), "%v", ids)
	assert.Assert(t, !slices.Contains(ids, "node/work-1/kubelet"), "%v", ids)
}
