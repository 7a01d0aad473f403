package suite

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"testing"
)

// These mark the lines of a test's log that are meant for the runner.
const (
	caseMarker = "suite: case "
	stepMarker = "suite: this step waits for the tier "
)

// Gate decides, inside the test program, which cases and steps run.
type Gate struct {
	Tier Tier
	// Only, if set, is the name of the one case to run.
	Only string
	// List makes each case log its declaration instead of running.
	List bool
}

// AddFlags lets the command line set the gate.
func (g *Gate) AddFlags(flags *flag.FlagSet) {
	flags.TextVar(&g.Tier, "tier", Quick, "run the cases and steps of this `tier`: quick, full or exhaustive")
	flags.StringVar(&g.Only, "case", "", "run only the case of this `name`")
	flags.BoolVar(&g.List, "list-cases", false, "log what each case declares, and run none")
}

// Case declares t to be a case, and returns only if it is to run. A missing need is a failure, never a skip.
func (g *Gate) Case(t testing.TB, tier Tier, needs ...Need) {
	t.Helper()
	switch {
	case g.List:
		declaration, err := json.Marshal(Case{Name: t.Name(), Tier: tier, Needs: needs})
		if err != nil {
			t.Fatal(err)
		}
		t.Skip(caseMarker + string(declaration))
	case g.Only != "" && g.Only != t.Name():
		t.Skip("another case was asked for")
	case tier > g.Tier:
		t.Skipf("-tier %s runs this", tier)
	}
	for _, need := range needs {
		_, err := os.Stat(os.Getenv(Variables[need]))
		if err != nil {
			t.Fatalf("%s: %v\nnext: run make %s", Variables[need], err, need)
		}
	}
}

// Step returns only if a step of that tier is to run.
func (g *Gate) Step(t testing.TB, tier Tier) {
	t.Helper()
	if tier > g.Tier {
		t.Skip(fmt.Sprint(stepMarker, tier))
	}
}
