// Package suite is how an end-to-end test says when it runs and what it needs, and how test/runner reads that.
//
// A case is the unit that runs by itself: a test, or a subtest that makes its own cluster. A step is a part of a case.
package suite

import (
	"fmt"
	"slices"
)

// Tier says how much runs. Each tier includes those before it.
type Tier int

// The tiers, in order.
const (
	Quick      Tier = iota // make test
	Full                   // make test-full
	Exhaustive             // make test-exhaustive
)

var tierNames = []string{"quick", "full", "exhaustive"}

func (t Tier) String() string { return tierNames[t] }

// MarshalText returns the tier's name.
func (t Tier) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText sets the tier from its name.
func (t *Tier) UnmarshalText(name []byte) error {
	index := slices.Index(tierNames, string(name))
	if index < 0 {
		return fmt.Errorf("%q is not one of the tiers %v", name, tierNames)
	}
	*t = Tier(index)
	return nil
}

// Need is something that only some cases use and that is slow to build. Its value is the make target that builds it.
type Need string

// The needs.
const (
	FullBundle  Need = "full-bundle"       // older versions of Kubernetes, etcd and containerd
	Guests      Need = "guest-images"      // QEMU, and the disks of its virtual machines
	Conformance Need = "conformance-suite" // upstream's e2e.test, and the images that it runs
	Released    Need = "released-program"  // the last release of slipway
	Controllers Need = "controllers"       // metrics-server, Flux and several projects' charts
	Packages    Need = "packages"          // the archives and the .deb of make release
)

// Variables names, for each need, the environment variable in which scripts/e2e gives its path.
var Variables = map[Need]string{
	FullBundle:  "SLIPWAY_FULL_BUNDLE",
	Guests:      "SLIPWAY_GUESTS",
	Conformance: "SLIPWAY_CONFORMANCE",
	Released:    "SLIPWAY_RELEASED",
	Controllers: "SLIPWAY_CONTROLLERS",
	Packages:    "SLIPWAY_PACKAGES",
}

// Case is what a test declares about itself.
type Case struct {
	// Name is the test's full name, such as TestRotate/plain.
	Name string
	// Tier is the first tier that runs it.
	Tier  Tier
	Needs []Need
}
