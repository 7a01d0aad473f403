package commands

import (
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/test/sim"
)

func TestTheFileThatInitWritesMakesACluster(t *testing.T) {
	for _, provider := range []string{"local", "ssh", "hetzner"} {
		for _, distribution := range config.StarterDistributions() {
			starter := config.NewStarter("demo")
			starter.Provider, starter.Distribution = provider, distribution
			starter.ControlPlaneHosts = []config.Host{{Address: "192.0.2.11", User: "root"}}
			text, err := starter.File()
			assert.NilError(t, err)
			w := sim.New(t, string(text))
			if provider == "ssh" {
				// The simulator's hosts have no host names of their own.
				w.Edit("{address: 192.0.2.11", "{name: node-1, address: 192.0.2.11")
			}
			w.Apply()
			w.AssertSettled()
		}
	}
}

func TestTheAdviceForMovingACloudsClusterLeadsOut(t *testing.T) {
	const here, there = "{location: fsn1}", "{location: fsn1, network: 10.8.0.0/16}"
	w := created(t, sim.Small(sim.Cloud, sim.Plain))
	w.Edit(here, there)
	expectRefusal(t, w, sim.Apply(), "slipway backup --out FILE and slipway destroy, make the edit again, and run slipway restore FILE")

	path := filepath.Join(t.TempDir(), "moving.backup")
	w.Edit(there, here)
	w.Do(sim.Backup(path))
	w.Do(sim.Destroy())
	w.Edit(here, there)
	w.Do(sim.Restore(path))
	w.AssertSettled()
}
