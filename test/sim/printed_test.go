package sim

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/plan"
	"slipway/internal/ui"
)

func printed(p *Plan) (text, markdown string) {
	var a, b strings.Builder
	ui.NewTerminal(&a).Plan(p.Plan, false)
	ui.NewTerminal(&b).MarkdownPlan(p.Plan, false)
	return a.String(), b.String()
}

// TestPrintedPlans checks how the plan of every golden scenario reads without -v.
func TestPrintedPlans(t *testing.T) {
	opening := map[string][]string{
		"create-plain-hosts":         {"Creates the cluster", "Kubernetes 1.35.12", "Adds cp-1, cp-2, cp-3, work-1, work-2"},
		"upgrade-plain-local":        {"Kubernetes 1.35.12 -> 1.36.8", "CoreDNS 1.13.1 -> 1.14.2", "Drains cp-1, cp-2, cp-3, work-1, work-2"},
		"upgrade-rke2-cloud":         {"Kubernetes 1.35.7+rke2r1 -> 1.36.3+rke2r1"},
		"upgrade-etcd-plain-hosts":   {"etcd 3.5.21 -> 3.6.18", "Restarts etcd on cp-1, cp-2, cp-3"},
		"scale-up-kubeadm-cloud":     {"Adds cp-2, cp-3, work-2", "Adds load balancer"},
		"scale-down-plain-cloud":     {"Removes cp-3, work-2"},
		"type-of-workers-rke2-cloud": {"Replaces work-1, work-2"},
		"rotate-ca-plain-local":      {"Rotates the cluster, etcd and front-proxy CAs"},
		"reboot-plain-hosts":         {"Reboots cp-1, cp-2, cp-3, work-1, work-2"},
	}
	for _, scenario := range goldenScenarios() {
		name := fmt.Sprintf("%s-%s-%s", scenario.name, scenario.file.Distribution, scenario.file.Provider)
		want := opening[name]
		delete(opening, name)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, p := range scenario.run(New(t, scenario.file.String()), scenario.file) {
				text, markdown := printed(p)
				assert.Check(t, p.Empty() || strings.HasPrefix(text, "What changes in demo\n"), text)
				for _, line := range want {
					assert.Check(t, cmp.Contains(p.Summary(), line))
				}
				for _, form := range []string{text, markdown} {
					assertNothingHidden(t, p, form)
					assert.Check(t, !strings.Contains(form, "/send "))
					if scenario.name == "upgrade" || scenario.name == "reboot" {
						assert.Check(t, cmp.Contains(form, "5 to drain"))
						assert.Check(t, !strings.Contains(form, "to delete"), "a drain is no deletion")
						assert.Check(t, cmp.Contains(form, "work-1, work-2\n  ~ node/NODE/"))
					}
				}
			}
		})
	}
	assert.Check(t, cmp.Len(opening, 0), "these scenarios are gone")
}

// assertNothingHidden looks for every deletion, every disruption, and every line that an update adds or removes.
func assertNothingHidden(t *testing.T, p *Plan, shown string) {
	t.Helper()
	for _, step := range p.Steps {
		want := []string{step.Disruption}
		for _, change := range step.Changes {
			if change.Action == plan.Delete {
				want = append(want, change.Subject)
			}
			for line := range strings.Lines(change.Diff) {
				if change.Action == plan.Update && strings.ContainsAny(line[:1], "+-") {
					assert.Check(t, strings.Contains(shown, strings.TrimSpace(line[1:])), "%s: %s", step.ID, line)
				}
			}
		}
		for _, text := range want {
			forAnyNode := strings.ReplaceAll(text, step.Node, "NODE")
			assert.Check(t, strings.Contains(shown, text) || strings.Contains(shown, forAnyNode), "%s: %s", step.ID, text)
		}
	}
}
