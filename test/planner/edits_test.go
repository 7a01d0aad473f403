package planner

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/pki"
	"slipway/test/sim"
)

func TestUnsafeEditsAreRefused(t *testing.T) {
	base := func() *sim.File { return sim.HighlyAvailable(sim.Local, sim.Plain) }
	w := created(t, base())

	f := base()
	f.CNI = config.CNINone
	f.Pods = "10.60.0.0/16"
	w.SetFile(f.String())
	assertRefused(t, w, sim.Apply(), "network.cni cannot change from builtin to none\nnetwork.pods cannot change")

	w.SetFile(withKubernetesKey(base(), "api: {port: 7443}"))
	assertRefused(t, w, sim.Apply(), "kubernetes.api.port cannot change")

	f = base()
	f.Pool("work").Roles = []config.Role{config.ControlPlane}
	w.SetFile(f.String())
	assertRefused(t, w, sim.Apply(), "the roles of work-1 cannot change")

	f = base()
	f.Version = "1.36"
	f.Pool("work").Count = 3
	w.SetFile(f.String())
	assert.Assert(t, w.Plan().Has("machine/work-3"))

	f.Pool("cp").Count = 5
	w.SetFile(f.String())
	assertRefused(t, w, sim.Apply(), "control planes cannot come or go")

	f = base()
	f.Version = "1.37"
	w.SetFile(f.String())
	assertRefused(t, w, sim.Apply(), "cannot skip a minor version")
}

func TestKeysDoNotChangeAlongWithOtherEdits(t *testing.T) {
	withWorkers := func(count int) *sim.File {
		f := sim.Small(sim.Local, sim.Plain)
		f.Pool("work").Count = count
		return f
	}
	w := created(t, withWorkers(2))
	for want, file := range map[string]string{
		"adding work-3":   withWorkers(3).String(),
		"removing work-2": withWorkers(1).String(),
		"other versions":  withKubernetesKey(withWorkers(2), "components: {runc: 1.2.1}"),
	} {
		w.SetFile(file)
		assertRefused(t, w, sim.Renew(), "not applied: "+want)
		assertRefused(t, w, sim.Rotate(pki.CAs), "not applied: "+want)
	}

	f := withWorkers(2)
	f.SetFlag("apiServer", "encryption-provider-config", "/etc/own.yaml")
	w.SetFile(f.String())
	assertRefused(t, w, sim.Rotate(pki.Encryption), "would not follow")

	f = withWorkers(2)
	f.Version = "1.36"
	w.SetFile(f.String())
	killIn(t, w, sim.Apply(), "node/work-1/drain")
	assertRefused(t, w, sim.Rotate(pki.CAs), "upgrade is unfinished")
}
