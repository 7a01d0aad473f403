package planner

import (
	"context"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/internal/cluster"
	"slipway/test/sim"
)

const flawedComponents = "components: {containerd: 2.1.5, runc: 1.4.3, haproxy: 3.2.12}"

// withFlawedVersions makes a cluster on components that are below their floors. Its file then no longer pins them.
func withFlawedVersions(t *testing.T, f *sim.File) *sim.World {
	t.Helper()
	w := sim.New(t, withKubernetesKey(f, flawedComponents))
	w.Apply()
	w.Wait(time.Minute)
	w.SetFile(f.String())
	return w
}

func TestAPlanReportsAnEndedKubernetesByTheClock(t *testing.T) {
	const ended = "end of life on 2027-02-28; set kubernetes.version to 1.37"
	w := sim.New(t, sim.Small(sim.Local, sim.Plain).String())
	assert.Check(t, !strings.Contains(warningsOf(w.Plan()), ended))
	w.Wait(60 * day)
	assert.Check(t, cmp.Contains(warningsOf(w.Plan()), ended))
}

func TestAFlawedHAProxyIsReportedOnlyWhereNodesRunIt(t *testing.T) {
	for provider, runs := range map[sim.Provider]bool{sim.Hosts: true, sim.Local: false} {
		w := sim.New(t, withKubernetesKey(sim.HighlyAvailable(provider, sim.Plain), flawedComponents))
		warnings := warningsOf(w.Plan())
		assert.Check(t, cmp.Contains(warnings, "containerd 2.1.5 is below the security floor"))
		assert.Check(t, strings.Contains(warnings, "HAProxy 3.2.12") == runs, warnings)
	}
}

func TestARestoreUndoesNoSecurityUpgrade(t *testing.T) {
	f := sim.Small(sim.Local, sim.Plain)
	w := withFlawedVersions(t, f)
	flawed := w.SavedState().Versions
	backup := w.Backup()
	w.Apply()
	upgraded := w.SavedState().Versions
	assert.Equal(t, upgraded.Containerd, "2.3.9")

	w.Do(sim.Restore(backup))
	assert.Equal(t, w.SavedState().Versions, upgraded)

	w.SetFile(withKubernetesKey(f, flawedComponents))
	w.Do(sim.Restore(backup))
	assert.Equal(t, w.SavedState().Versions, flawed)
}

func TestSecurityUpgradesAreNoUnappliedEdit(t *testing.T) {
	w := withFlawedVersions(t, sim.Small(sim.Local, sim.Plain))
	w.Do(sim.Renew())
	assert.Equal(t, w.SavedState().Versions.Containerd, "2.1.5")
	assert.Assert(t, w.Plan().Has("node/work-1/containerd"))
}

func TestABundleGainsTheSecurityUpgradesThatCanBeDownloaded(t *testing.T) {
	// No node of this cluster has been sent HAProxy's image, which a bundle holds all the same.
	w := withFlawedVersions(t, sim.Small(sim.Hosts, sim.Plain))
	flawed := w.SavedState().Versions
	dir := t.TempDir()
	assert.NilError(t, artifact.WriteBundle(t.Context(), dir, mirror{}, flawed, []string{"amd64"}, nil))
	// write runs slipway bundle for a cluster that last used the old one.
	write := func(downloads mirror) (written artifact.Versions, _ *artifact.Bundle) {
		old, err := artifact.OpenBundle(dir)
		assert.NilError(t, err)
		out := t.TempDir()
		command := sim.Reading("bundle", func(ctx context.Context, c *cluster.Cluster) (err error) {
			written, err = c.WriteBundle(ctx, out, []string{"amd64"}, nil)
			return err
		})
		w.Do(withArtifacts(command, artifact.Fallback{Bundle: old, Other: downloads}))
		bundle, err := artifact.OpenBundle(out)
		assert.NilError(t, err)
		return written, bundle
	}

	written, _ := write(mirror{lacks: func(artifact.Ref) bool { return true }})
	assert.Equal(t, written, flawed)

	written, bundle := write(mirror{})
	assert.Equal(t, written.Containerd+" "+written.HAProxy, "2.3.9 3.2.26")
	assert.Check(t, bundle.Check(t.Context(), written.Ref(artifact.HAProxyImage, "amd64")))
	assert.Check(t, bundle.Check(t.Context(), flawed.Ref("containerd", "amd64")), "replace needs it until the upgrade")

	p := preview(t, w, withArtifacts(sim.Apply(), programsOf{bundle}))
	assert.Equal(t, p.Step("node/work-1/containerd").Summary, "update containerd 2.3.9")
}

// programsOf leaves a bundle's images for nodes to pull, since a simulated machine cannot list those that it has.
type programsOf struct{ *artifact.Bundle }

func (programsOf) HoldsImages() bool { return false }
