package reconcile

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/distro"
	"slipway/internal/infra"
	"slipway/internal/plan"
	"slipway/internal/record"
)

func TestAReplacementKeepsWithinItsBounds(t *testing.T) {
	on := func(name, part string) plan.Step { return plan.Step{ID: NodeStep(name, part), Node: name} }
	balancer := func(action plan.Action) plan.Step {
		return plan.Step{ID: infra.BalancerStep, Phase: plan.Provisioning, Changes: []plan.Change{{Action: action}}}
	}
	bounds := Replacement{Node: "cp-1", Live: true, newNodes: 1, allowed: []string{NodeStep("cp-2", distro.APIServer)}}
	bounds.keptNodes = []string{"cp-2"}
	bounds.remadeServices = []string{distro.NetworkService}
	renamed := []string{"cp-2", "ip-10-0-0-9"}
	removal, comeback := []string{"cp-1", "cp-2"}, []string{"cp-2"}
	for _, test := range []struct {
		name     string
		recorded []string
		steps    []plan.Step
		beyond   string
	}{
		{"its own removal", removal, []plan.Step{on("cp-1", "drain")}, ""},
		{"its own return", comeback, []plan.Step{on("cp-1", "etcd"), on("cp-1", "kubelet")}, ""},
		{"a restart that was shown", comeback, []plan.Step{on("cp-2", distro.APIServer)}, ""},
		{"a new target of the load balancer", comeback, []plan.Step{balancer(plan.Update)}, ""},
		{"a restart that was not shown", comeback, []plan.Step{on("cp-2", "etcd")}, "node/cp-2/etcd"},
		{"a node that an earlier step renamed", renamed, []plan.Step{on("ip-10-0-0-9", distro.NetworkService)}, ""},
		{"another service there", renamed, []plan.Step{on("ip-10-0-0-9", "etcd")}, "node/ip-10-0-0-9/etcd"},
		{"its service on a node that was kept", renamed, []plan.Step{on("cp-2", distro.NetworkService)}, NodeStep("cp-2", distro.NetworkService)},
		{"an object in the API", comeback, []plan.Step{{ID: manifestStep("coredns")}}, "addon/coredns"},
		{"a deletion in the cloud", comeback, []plan.Step{balancer(plan.Delete)}, infra.BalancerStep},
		{"the bastion", comeback, []plan.Step{{ID: infra.MachineStep(infra.Bastion), Node: infra.Bastion}}, "machine/bastion"},
		{"a second new node", comeback, []plan.Step{on("cp-1", "etcd"), on("work-1", "kubelet")}, "adding cp-1 and work-1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			before := &record.State{Nodes: map[string]record.Node{}}
			for _, name := range test.recorded {
				before.Nodes[name] = record.Node{}
			}
			err := bounds.Check(&plan.Plan{Steps: test.steps}, before)
			if test.beyond == "" {
				assert.NilError(t, err)
				return
			}
			assert.ErrorContains(t, err, "did not show: "+test.beyond+"\n")
		})
	}
}
