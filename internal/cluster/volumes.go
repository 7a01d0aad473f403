package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

// localClaims are the claims whose data is on the nodes that a plan removes or replaces.
type localClaims struct {
	byNode map[string][]kube.LocalClaim
	// warnings is set if the API could not be asked.
	warnings []string
}

// findLocalClaims plans on without the API, which the same plan may repair. Each removal looks again before it deletes.
func (c *Cluster) findLocalClaims(ctx context.Context, names []string) localClaims {
	r := c.ledger.read()
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !c.hasKubelet(r.Nodes[name].Roles) })
	if len(names) == 0 || !r.holdsData() {
		return localClaims{}
	}
	ctx, cancel := context.WithTimeout(ctx, reviewLimit)
	defer cancel()
	var found localClaims
	client, err := c.readyAPI(ctx, c.gateways)
	if err == nil {
		found.byNode, err = c.claimsOn(ctx, client, names...)
	}
	if err != nil {
		nodes := strings.Join(names, ", ")
		found.warnings = []string{fmt.Sprintf("this plan cannot name the claims whose volumes are on %s: %s", nodes, headline(err))}
	}
	return found
}

func (c *Cluster) hasKubelet(roles []config.Role) bool {
	return slices.Contains(roles, config.ControlPlane) || slices.Contains(roles, config.Worker) || c.traits.KubeletOnEveryNode
}

// claimsOn takes a volume that could be on any node to be on a worker.
func (c *Cluster) claimsOn(ctx context.Context, client api, names ...string) (map[string][]kube.LocalClaim, error) {
	found, err := client.LocalClaims(ctx, names...)
	for name, claims := range found {
		if !slices.Contains(c.ledger.read().Nodes[name].Roles, config.Worker) {
			found[name] = slices.DeleteFunc(claims, func(claim kube.LocalClaim) bool { return claim.Unsure })
		}
	}
	return found, err
}

// names lists the claims as --allow-remove takes them.
func (l localClaims) names() []string {
	names := map[string]bool{}
	for _, claims := range l.byNode {
		for _, claim := range claims {
			names[claim.String()] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func (l localClaims) changes(node string) []plan.Change {
	var changes []plan.Change
	for _, claim := range l.byNode[node] {
		detail := fmt.Sprintf("its volume %s is on %s, and cannot move", claim.Volume, node)
		if claim.Unsure {
			detail = fmt.Sprintf("its volume %s may be on %s, and no pod shows where it is", claim.Volume, node)
		}
		changes = append(changes, plan.Change{Action: plan.Delete, Subject: "data of " + claim.String(), Detail: detail})
	}
	return changes
}

// refuseUnplanned fails if any of the claims on the node is not among those that the plan named.
func (l localClaims) refuseUnplanned(node string, now []kube.LocalClaim) error {
	var unplanned []string
	for _, claim := range now {
		if !slices.Contains(l.names(), claim.String()) {
			unplanned = append(unplanned, claim.String())
		}
	}
	if len(unplanned) == 0 {
		return nil
	}
	return fail.Failed.Errorf("%s holds the data of %s, which the plan did not name, so it was kept", node, strings.Join(unplanned, ", ")).
		Then("move that data and delete the claim, or run the command again with --allow-remove %s added", strings.Join(unplanned, ","))
}

// volumesStep is the last check before a node's data is lost. It follows the drain, after which no volume is made there.
func (c *Cluster) volumesStep(l *leaver, controlPlanes []string) plan.Step {
	step := plan.Step{
		ID: nodeStep(l.Name, "volumes"), Node: l.Name, Summary: "check which claims lose their data",
		Changes: append(l.claims.changes(l.Name), plan.Change{Action: plan.Verify, Subject: "volumes on " + l.Name}),
		Next:    "see slipway status, then run the command again",
		Run:     func(ctx context.Context) error { return c.checkVolumes(ctx, l, controlPlanes) },
	}
	if len(l.claims.byNode[l.Name]) > 0 {
		step.Disruption = "pods that use these claims do not get their data back"
	}
	return step
}

func (c *Cluster) checkVolumes(ctx context.Context, l *leaver, controlPlanes []string) error {
	return c.withAPIOf(ctx, controlPlanes, "the list of volumes on "+l.Name, func(ctx context.Context, client api) error {
		now, err := c.claimsOn(ctx, client, l.Name)
		if err != nil {
			return err
		}
		if err := l.claims.refuseUnplanned(l.Name, now[l.Name]); err != nil {
			return wait.Permanent(err)
		}
		return nil
	})
}
