package reconcile

import (
	"fmt"
	"slices"
	"time"

	"slipway/internal/lifecycle"
	"slipway/internal/model"
)

// warnings returns what the user should know of a first stage, beyond its steps.
func warnings(t *model.Transition) []string {
	found := slices.Concat(
		lifecycle.StrayPodRanges(t.Before),
		t.Spec.Distro.Charts().IngressWarnings(&t.Draft.Cluster),
		exposedTokenWarnings(t),
	)
	if t.API != nil && t.API.KuredWarning != "" {
		found = append(found, t.API.KuredWarning)
	}
	if t.CertsExpired() {
		found = append(found, "certificates have expired, so services restart on all nodes together; "+
			"the API is away until they are back, and pods keep running")
	}
	if t.Draft.Versions != t.Before.Versions {
		found = append(found, t.Draft.Versions.Warnings()...)
	}
	for _, n := range t.Nodes {
		if n.Seen == nil {
			continue
		}
		for _, path := range n.Seen.Overrides {
			found = append(found, fmt.Sprintf("%s: %s overrides a unit; it is not slipway's, so apply leaves it", n.Name, path))
		}
	}
	return found
}

// exposedTokenWarnings names the tokens from slipway userdata that still work, once a worker has joined by itself.
// They are not deleted, because more machines may be about to join with them.
func exposedTokenWarnings(t *model.Transition) (warnings []string) {
	if t.API == nil || len(t.Inventory.SelfJoined) == 0 {
		return nil
	}
	for _, token := range t.API.Tokens {
		if !token.InUserData || token.Node != "" || token.Expires.Before(t.Inventory.Now) {
			continue
		}
		warnings = append(warnings, fmt.Sprintf(
			"a join token from slipway userdata works until %s, and pods may be able to read it; "+
				"once all its machines have joined, run kubectl -n kube-system delete secret %s",
			token.Expires.Format(time.RFC3339), token.SecretName()))
	}
	return warnings
}
