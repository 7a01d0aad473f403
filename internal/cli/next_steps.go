package cli

import (
	"slipway/internal/cluster"
	"slipway/internal/state"
)

// sayNextSteps ends an apply that changed something. wasNew is set if no apply had finished before it.
func (a *app) sayNextSteps(c *cluster.Cluster, wasNew bool) {
	if !wasNew || c.IsNew() {
		if c.SharesStateFile() {
			a.say("Share %s with your teammates now: their copies are out of date.", c.StateLocation())
		}
		return
	}
	a.say("\nNext:")
	for _, step := range firstSteps(c) {
		a.say("  %s  # %s", a.commandLine(step.command), step.purpose)
	}
	a.say("The state is %s. Keep it, and the identity in %s that decrypts it.", c.StateLocation(), state.IdentityPlace())
}

type nextStep struct{ command, purpose string }

func firstSteps(c *cluster.Cluster) []nextStep {
	if c.Attached() {
		return []nextStep{{"status", "see the add-ons' health"}}
	}
	use := nextStep{"kubeconfig --merge", "point kubectl at the cluster"}
	if c.NeedsTunnel() {
		use = nextStep{"tunnel -- kubectl get nodes", "reach the API through the bastion"}
	}
	return []nextStep{use, {"check", "test pods, their network and DNS"}, {"backup --out first.backup", "then keep that file somewhere else"}}
}
