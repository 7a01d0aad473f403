package ui

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"

	"slipway/internal/plan"
)

func sample() *plan.Plan {
	return &plan.Plan{Cluster: "demo", Warnings: []string{"two etcd members tolerate no failure\nadd a third"}, Steps: []plan.Step{
		{ID: "pki", Summary: "issue certificates", Changes: []plan.Change{{Action: plan.Create, Subject: "cp-2's certificates"}}},
		{ID: "node/cp-1/kubelet", Node: "cp-1", Summary: "reconfigure the kubelet", Disruption: "the node is briefly NotReady", Changes: []plan.Change{
			{Action: plan.Update, Subject: "/etc/kubelet.yaml", Detail: "mode 0600", Diff: plan.Diff("kind: Kubelet\nmaxPods: 110\n", "kind: Kubelet\nmaxPods: 200\n")},
			{Action: plan.Create, Subject: "/etc/kubelet.env", Diff: plan.Diff("", "HTTP_PROXY=http://u:CANARY@proxy\n")},
			{Action: plan.Verify, Subject: "/etc/a"},
			{Action: plan.Verify, Subject: "/etc/b"},
			{Action: plan.Restart, Subject: "kubelet.service"},
		}},
		{ID: "node/cp-2/etcd", Node: "cp-2", Summary: "install etcd 3.5.16 and start it", Changes: []plan.Change{
			{Action: plan.Create, Subject: "/usr/local/bin/etcd", Detail: "3.5.16"},
			{Action: plan.Create, Subject: "/etc/etcd.yaml", Diff: plan.Diff("", "name: cp-2\n")},
			{Action: plan.Start, Subject: "etcd.service"},
		}},
		{ID: "node/cp-1/ready", Node: "cp-1", Summary: "wait until the node is Ready"},
		{ID: "node/w-1/machine", Node: "w-1", Summary: "remove the machine", Changes: []plan.Change{{Action: plan.Delete, Subject: "container demo-w-1"}}},
		{ID: "addon/coredns", Summary: "check CoreDNS", Changes: []plan.Change{
			{Action: plan.Verify, Subject: "Deployment coredns"},
			{Action: plan.Verify, Subject: "Service kube-dns"},
		}},
	}}
}

func render(p *plan.Plan, verbose, colour bool) string {
	var out strings.Builder
	(&Terminal{w: &out, colour: colour}).Plan(p, verbose)
	return out.String()
}

func TestPlan(t *testing.T) {
	golden.Assert(t, render(sample(), false, false), "plan.golden")
	golden.Assert(t, render(sample(), true, false), "plan-verbose.golden")
	golden.Assert(t, strings.ReplaceAll(render(sample(), false, true), "\x1b", `\e`), "plan-colour.golden")
}

func TestEmptyPlan(t *testing.T) {
	assert.Equal(t, render(&plan.Plan{}, false, false), "No changes.\n")
	assert.Equal(t, render(&plan.Plan{Warnings: []string{"old"}}, false, false), "Warning: old\n\nNo changes.\n")
}

func TestPlanDisarmsEveryField(t *testing.T) {
	const text = "\x1b[2J https://u:CANARY@host\r"
	out := render(&plan.Plan{Cluster: text, Warnings: []string{text}, Steps: []plan.Step{
		{Changes: []plan.Change{{Action: plan.Create, Subject: text}}},
		{ID: text, Node: text, Summary: text, Disruption: text, Changes: []plan.Change{{Action: plan.Update, Subject: text, Detail: text, Diff: text}}},
	}}, false, false)
	assert.Check(t, !strings.ContainsAny(out, "\x1b\r") && !strings.Contains(out, "CANARY"), out)
}
