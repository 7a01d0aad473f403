//go:build e2e

// Package e2e tests slipway against real clusters. Each test makes its clusters once and takes them through
// subtests, which leave them healthy for the next.
package e2e

import (
	"flag"
	"os"
	"testing"

	"slipway/test/harness"
)

const (
	// kubernetes is of the default minor. Only the full bundle has previousKubernetes.
	kubernetes         = "1.37.3"
	previousKubernetes = "1.36.8"
	// These come from packages, with Debian's containerd 1.7 and etcd 3.5.
	packagedKubernetes         = "1.34.3"
	previousPackagedKubernetes = "1.33.4"
)

const (
	exitFailed      = 1
	exitChanges     = 2
	exitInvalid     = 3
	exitLocked      = 4
	exitRefused     = 5
	exitUnhealthy   = 6
	exitInterrupted = 130
)

var (
	allChecks     = []string{"api", "pods", "logs", "exec", "pod-to-pod", "large-packets", "service", "dns"}
	oneNodeChecks = []string{"api", "pods", "logs", "exec", "service", "dns"}
)

func TestMain(m *testing.M) {
	gate.AddFlags(flag.CommandLine)
	flag.Parse()
	if gate.List {
		// A test that declares nothing runs on, and must find no program to start.
		os.Clearenv()
		os.Exit(m.Run())
	}
	os.Exit(harness.Main(m))
}
