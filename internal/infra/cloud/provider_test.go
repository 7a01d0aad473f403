package cloud_test

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/cloud/cloudtest"
	"slipway/internal/infra/hetzner"
	"slipway/internal/infra/hetzner/fakehetzner"
	"slipway/internal/infra/infratest"
)

// What these tests cover is the same for every driver, so one will do.
func run(t *testing.T, test func(*cloudtest.World)) {
	t.Helper()
	cloudtest.Subject{
		Driver: hetzner.New, Provider: "hetzner", Location: "location: fsn1",
		Fake: func(_ *testing.T, settings cloudtest.Settings) cloudtest.Fake { return fakehetzner.New(settings) },
	}.Run(t, cloudtest.Settings{Delay: time.Second}, test)
}

func failing(w *cloudtest.World, doomed func(step string) bool) {
	w.Transport.Inject(func(call cloudtest.Call) cloudtest.Fault {
		if doomed(infratest.StepOf(call.Context)) {
			return cloudtest.Fault{Status: http.StatusServiceUnavailable}
		}
		return cloudtest.Fault{}
	})
}

func assertWrongAccountIsRefused(w *cloudtest.World) {
	w.T.Helper()
	elsewhere := cloudtest.NewWorld(w.T, w.Subject, cloudtest.Settings{})
	elsewhere.UID, elsewhere.Login, elsewhere.Store = w.UID, w.Login, w.Store
	_, err := elsewhere.TryDestroy()
	assert.Equal(w.T, fail.KindOf(err), fail.Refused, "destroy would go on to delete the state: %v", err)
}

func TestDestroyInTheWrongAccountKeepsTheState(t *testing.T) {
	isMachine := func(step string) bool { return strings.HasPrefix(step, infra.MachineStep("")) }
	t.Run("after a destroy that left the servers", func(t *testing.T) {
		run(t, func(w *cloudtest.World) {
			w.Apply()
			failing(w, isMachine)
			_, err := w.TryDestroy()
			assert.Assert(w.T, err != nil)
			assertWrongAccountIsRefused(w)
		})
	})
	t.Run("after a destroy that was given up for an apply", func(t *testing.T) {
		run(t, func(w *cloudtest.World) {
			w.Apply()
			failing(w, func(step string) bool { return step == "infra/network" })
			_, err := w.TryDestroy()
			assert.Assert(w.T, err != nil)
			w.Transport.Inject(nil)
			w.Apply()
			assertWrongAccountIsRefused(w)
		})
	})
	t.Run("after a create that recorded no server", func(t *testing.T) {
		run(t, func(w *cloudtest.World) {
			failing(w, isMachine)
			_, err := w.TryApply()
			assert.Assert(w.T, err != nil)
			assertWrongAccountIsRefused(w)
		})
	})
}

// A list can pass over a server while another is being deleted, or lag behind the truth.
func TestAServerThatOneListMissesIsNotTakenForDeleted(t *testing.T) {
	run(t, func(w *cloudtest.World) {
		w.Apply()
		misses := 1
		provider := cloud.New(infra.Cluster{Config: w.Config(), UID: w.UID, Login: w.Login, Store: w.Store, Log: slog.New(slog.DiscardHandler)},
			func(a cloud.Account) cloud.Driver { return forgetful{hetzner.New(a), &misses} }, cloud.Options{Transport: w.Transport})
		seen, err := provider.Observe(w.T.Context(), infra.Query{Record: w.Store.Read()})
		assert.NilError(w.T, err)
		assert.Equal(w.T, seen.Layout().Machines["work-1"].Status, infra.Running)
	})
}

type forgetful struct {
	cloud.Driver
	misses *int
}

func (d forgetful) Observe(ctx context.Context) (cloud.Snapshot, error) {
	snapshot, err := d.Driver.Observe(ctx)
	if err != nil || *d.misses == 0 {
		return snapshot, err
	}
	*d.misses--
	return withoutWorker{snapshot}, nil
}

type withoutWorker struct{ cloud.Snapshot }

func (s withoutWorker) Inventory() *cloud.Inventory {
	inventory := s.Snapshot.Inventory()
	inventory.Servers = slices.DeleteFunc(inventory.Servers, func(s cloud.Server) bool { return s.Slot == "work-1" })
	return inventory
}

func TestAMachineWhoseAddressIsTakenCanBeReplaced(t *testing.T) {
	run(t, func(w *cloudtest.World) {
		w.Pools[1].Count = 2
		w.Apply()
		w.Fake.DeleteServer("prod-work-1")
		assert.NilError(w.T, w.Store.Write(w.T.Context(), func(r *infra.Record) {
			identity := r.Machines["work-1"]
			identity.PrivateAddress = r.Machines["cp-1"].PrivateAddress
			r.Machines["work-1"] = identity
		}))
		w.AssertRefused("slipway replace work-1")
		provider := w.Open()
		defer provider.Close()
		seen, err := provider.Observe(w.T.Context(), infra.Query{Record: w.Store.Read()})
		assert.NilError(w.T, err)
		assert.NilError(w.T, seen.CanMake(w.T.Context(), "work-1"))
		w.Remove("work-1")
		w.Apply()
	})
}

func TestABastionThatIsNotTheRecordedOneIsReported(t *testing.T) {
	run(t, func(w *cloudtest.World) {
		w.Pools[1].Keys = "private: true"
		w.Apply()
		assert.NilError(w.T, w.Store.Write(w.T.Context(), func(r *infra.Record) { r.Bastion.ID = "999" }))
		w.AssertRefused("prod-bastion", "999")
	})
}

func TestANewBastionIsDialledAtItsOwnAddress(t *testing.T) {
	run(t, func(w *cloudtest.World) {
		w.Apply()
		w.Pools = append(w.Pools, infratest.Pool{Name: "inner", Roles: "worker", Count: 1, Keys: "private: true"})
		w.Apply()
		old := w.Guest("bastion").Public
		// This frees a lower address, which the new bastion gets.
		w.Pools[1].Count = 0
		w.Apply()
		w.Keys = append(w.Keys, "bastionType: cx33")
		applied := w.Apply()
		assert.Assert(w.T, w.Guest("bastion").Public != old)
		target, err := cloud.Locate(applied.Observation, infra.Bastion)
		assert.NilError(w.T, err)
		assert.Check(w.T, cmp.Equal(target.Address, w.Guest("bastion").Public.String()+":22"))
	})
}
