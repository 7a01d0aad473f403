package ui

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/golden"

	"slipway/internal/plan"
)

// workers returns a plan in which each node gets a program and a flag. edit may make a node's step differ.
func workers(edit func(node string, step *plan.Step), nodes ...string) *plan.Plan {
	p := &plan.Plan{Cluster: "demo", Versions: []plan.VersionChange{{Component: "Kubernetes", From: "1.33.4", To: "1.34.3"}}}
	for i, node := range nodes {
		unit := fmt.Sprintf("--hostname-override=%s\n--node-ip=10.0.0.%d\n", node, i)
		step := plan.Step{
			ID: "node/" + node + "/kubelet", Node: node, Summary: "update kubelet", Disruption: "the node reports nothing",
			Effect: plan.Effect{Verb: "Restarts", Object: "kubelet"},
			Changes: []plan.Change{
				{Action: plan.Update, Subject: "kubelet.service", Diff: plan.Diff(unit, unit+"--v=2\n")},
				{Action: plan.Restart, Subject: "kubelet", Detail: "on " + node},
			},
		}
		edit(node, &step)
		p.Add(
			plan.Step{
				ID: "node/" + node + "/kubelet/send", Node: node, Summary: "send kubelet", Plumbing: true,
				Changes: []plan.Change{{Action: plan.Create, Subject: "staged kubelet"}},
			},
			plan.Step{
				ID: "node/" + node + "/drain", Node: node, Summary: "cordon and drain", Effect: plan.Effect{Verb: "Drains"},
				Changes: []plan.Change{{Action: plan.Drain, Subject: node}},
			},
			step)
	}
	return p
}

func TestLikeNodesAreShownOnce(t *testing.T) {
	p := workers(func(node string, step *plan.Step) {
		if node == "w-10" {
			step.Summary += " for arm64"
			step.Changes = append(step.Changes, plan.Change{Action: plan.Delete, Subject: "/etc/old"})
		}
	}, "w-1", "w-2", "w-10")
	golden.Assert(t, render(p, false, false), "plan-folded.golden")

	verbose := render(p, true, false)
	assert.Check(t, cmp.Equal(strings.Count(verbose, "+--v=2"), 3))
	assert.Check(t, cmp.Contains(verbose, "node/w-2/kubelet/send"))
	assert.Check(t, !strings.Contains(verbose, anyNode))
}

func TestFoldingHidesNoDifferenceBetweenNodes(t *testing.T) {
	diff := func(text string) func(*plan.Step) { return func(s *plan.Step) { s.Changes[0].Diff = text } }
	for want, edit := range map[string]func(*plan.Step){
		"+--v=3":                             diff("@@ -1,2 +1,3 @@\n --hostname-override=w-2\n --node-ip=10.0.0.1\n+--v=3\n"),
		" [elsewhere]":                       diff("@@ -1,2 +1,3 @@\n [elsewhere]\n --node-ip=10.0.0.1\n+--v=2\n"),
		"w-2\n  ~ node/w-2/drain":            func(s *plan.Step) { s.Disruption = "etcd loses quorum" },
		"kubelet.service (on w-2)  mode 644": func(s *plan.Step) { s.Changes[0].Detail = "mode 644" },
		"stop kubelet (on w-2)":              func(s *plan.Step) { s.Changes[1].Action = plan.Stop },
		"~ kubelet.service (on w-1, w-3)":    func(s *plan.Step) { s.Changes = s.Changes[1:] },
		"w-2: 1.34.2":                        func(s *plan.Step) { s.Summary += " 1.34.2" },
	} {
		p := workers(func(node string, step *plan.Step) {
			if node == "w-2" {
				edit(step)
			}
		}, "w-1", "w-2", "w-3")
		assert.Check(t, cmp.Contains(render(p, false, false), want))
	}
}

func TestPlumbingIsShownWhereItMatters(t *testing.T) {
	other := plan.Step{ID: "cluster/ready", Summary: "wait"}
	for name, steps := range map[string][]plan.Step{
		"alone":      {{ID: "copy", Plumbing: true}},
		"disruptive": {other, {ID: "copy", Plumbing: true, Disruption: "the API is away"}},
		"deleting":   {other, {ID: "copy", Plumbing: true, Changes: []plan.Change{{Action: plan.Delete, Subject: "old"}}}},
	} {
		assert.Check(t, cmp.Contains(render(&plan.Plan{Steps: steps}, false, false), " copy"), name)
	}
}

func TestAnItemisedStepNamesWhatItAddsAndChecks(t *testing.T) {
	p := &plan.Plan{Steps: []plan.Step{{ID: "addon/shop", Itemised: true, Changes: []plan.Change{
		{Action: plan.Create, Subject: "Service shop/web", Detail: "missing from the cluster"},
		{Action: plan.Verify, Subject: "Widget shop/a"},
		{Action: plan.Verify, Subject: "Widget shop/b"},
	}}}}
	const want = "+ Service shop/web  missing from the cluster\n      verify Widget shop/a\n      verify Widget shop/b\n"
	assert.Check(t, cmp.Contains(render(p, false, false), want))
}
