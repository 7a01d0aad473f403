package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/remote"
)

// Pods can read a machine's user data, and whoever has the join token in it can pass for any node.
// A machine deletes its own token once it has joined. The steps here delete those that are left.

func revokeStep(name string) string { return nodeStep(name, "revoke") }

// revokeSteps deletes the tokens of the machines that join in this run, and those that an earlier run left behind.
// client is nil if the API does not answer.
func (p *planner) revokeSteps(ctx context.Context, client remote.API) ([]plan.Step, error) {
	var tokens []kube.Token
	if client != nil {
		var err error
		if tokens, err = client.Tokens(ctx); err != nil {
			return nil, err
		}
	}
	p.warnings = append(p.warnings, p.exposedTokenWarnings(tokens)...)
	holders := map[string]bool{}
	for _, token := range tokens {
		if token.Node != "" {
			holders[token.Node] = true
		}
	}
	for _, m := range p.members {
		if p.bootsIn(m) {
			holders[m.Name] = true
		}
	}
	var steps []plan.Step
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		step := plan.Step{
			ID: revokeStep(name), Node: name, Summary: "delete the join token that is in its user data",
			After:   []string{infra.MachineStep(name)},
			Changes: []plan.Change{{Action: plan.Delete, Subject: "join token"}},
		}
		steps = append(steps, p.apiStep(step, "the deletion of a join token", func(ctx context.Context, client api) error {
			return client.RevokeTokens(ctx, name)
		}))
	}
	return steps, nil
}

// exposedTokenWarnings names the tokens from slipway userdata that still work, once a worker has joined by itself.
// They are not deleted, because more machines may be about to join with them.
func (p *planner) exposedTokenWarnings(tokens []kube.Token) (warnings []string) {
	if len(p.adopted) == 0 {
		return nil
	}
	for _, token := range tokens {
		if !token.InUserData || token.Node != "" || token.Expires.Before(p.options.Now()) {
			continue
		}
		warnings = append(warnings, fmt.Sprintf(
			"a join token from slipway userdata works until %s, and pods may be able to read it; "+
				"once all its machines have joined, run kubectl -n kube-system delete secret %s",
			token.Expires.Format(time.RFC3339), token.SecretName()))
	}
	return warnings
}
