//go:build e2e

package e2e

import (
	"maps"
	"os"
	"slices"
	"testing"

	"slipway/test/suite"
)

// gate holds the flags that choose among the cases. docs/testing.md says how to pick a tier for a new one.
var gate suite.Gate

const (
	quick      = suite.Quick
	full       = suite.Full
	exhaustive = suite.Exhaustive

	needFullBundle  = suite.FullBundle
	needGuests      = suite.Guests
	needConformance = suite.Conformance
	needReleased    = suite.Released
	needControllers = suite.Controllers
	needPackages    = suite.Packages
)

// runsIn declares t to be a case of that tier and the later ones. It must come before anything else that t does.
func runsIn(t *testing.T, tier suite.Tier, needs ...suite.Need) {
	t.Helper()
	gate.Case(t, tier, needs...)
	for _, need := range needs {
		if need == needFullBundle {
			t.Setenv("SLIPWAY_BUNDLE", os.Getenv(suite.Variables[need]))
		}
	}
}

// tiers gives the tier in which a test runs on each distribution.
type tiers map[string]suite.Tier

// eachDistribution makes a case of the test for each distribution in on.
func eachDistribution(t *testing.T, on tiers, test func(t *testing.T, distribution string), needs ...suite.Need) {
	for _, distribution := range slices.Sorted(maps.Keys(on)) {
		t.Run(distribution, func(t *testing.T) {
			runsIn(t, on[distribution], needs...)
			test(t, distribution)
		})
	}
}

// onlyFrom returns a step that the earlier tiers leave out. No later step may depend on it.
func onlyFrom(tier suite.Tier, step func(*testing.T)) func(*testing.T) {
	return func(t *testing.T) {
		gate.Step(t, tier)
		step(t)
	}
}

// inOrder runs steps that build on each other, until one fails.
func inOrder(t *testing.T) func(name string, step func(*testing.T)) {
	return func(name string, step func(*testing.T)) {
		if !t.Run(name, step) {
			t.FailNow()
		}
	}
}
