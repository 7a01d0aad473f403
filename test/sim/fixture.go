package sim

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// fixture is all of a world that survives a power cut.
type fixture struct {
	File            string
	Now             time.Time
	State           map[string][]byte
	Machines        []savedMachine
	Resources       map[string]string
	Etcds           []*etcdCluster
	LastID          int
	PublicAddresses int
}

type savedMachine struct {
	Hardware hardware
	Disk     *disk
}

// Save writes the world to a file, as compressed JSON. A later slipway can then be tried on a cluster that this one made.
func (w *World) Save(path string) {
	w.t.Helper()
	saved := fixture{
		File: w.file, Now: w.now, State: w.state, Resources: w.resources, Etcds: w.etcds,
		LastID: w.lastID, PublicAddresses: w.publicAddresses,
	}
	for _, m := range w.machines {
		saved.Machines = append(saved.Machines, savedMachine{m.hardware, m.disk})
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	assert.NilError(w.t, json.NewEncoder(zipper).Encode(saved))
	assert.NilError(w.t, zipper.Close())
	assert.NilError(w.t, os.WriteFile(path, packed.Bytes(), 0o644))
}

// Load returns a world that Save wrote, once its machines have booted and its services have settled.
func Load(t *testing.T, path string) *World {
	t.Helper()
	packed, err := os.ReadFile(path)
	assert.NilError(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	assert.NilError(t, err)
	var saved fixture
	assert.NilError(t, json.NewDecoder(unzipped).Decode(&saved))

	w := New(t, saved.File)
	w.now = saved.Now
	w.state = saved.State
	w.resources = saved.Resources
	w.etcds = saved.Etcds
	w.lastID = saved.LastID
	w.publicAddresses = saved.PublicAddresses
	for _, cluster := range w.etcds {
		cluster.world = w
		for _, member := range cluster.Members {
			member.cluster = cluster
		}
	}
	for _, each := range saved.Machines {
		m := &Machine{world: w, hardware: each.Hardware, disk: each.Disk}
		w.machines = append(w.machines, m)
		w.hostAddresses[m.hardware.Address] = true
		m.powerOn()
	}
	w.Wait(2 * time.Minute)
	return w
}
