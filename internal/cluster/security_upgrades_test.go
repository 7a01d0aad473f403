package cluster

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/internal/fail"
)

// flawedVersions are what the first release of slipway chose.
func flawedVersions() artifact.Versions {
	return artifact.Versions{
		Kubernetes: "1.34.4", Etcd: "3.6.14", Containerd: "2.1.5", Runc: "1.4.3", CNI: "1.9.1", Crictl: "1.34.0",
		CoreDNS: "1.12.1", Pause: "3.10.1", Busybox: "1.37.0", HAProxy: "3.2.12",
	}
}

// openRunning returns the file's cluster, recorded as running those versions, on the last day of 2026.
func openRunning(t *testing.T, versions artifact.Versions, file string) *Cluster {
	isolate(t)
	dir := t.TempDir()
	create(t, dir, threeAndTwo)
	c := open(t, dir, threeAndTwo+file)
	t.Cleanup(c.Close)
	c.options.Now = func() time.Time { return time.Date(2026, 12, 31, 0, 0, 0, 0, time.UTC) }
	assert.NilError(t, c.ledger.write(t.Context(), func(r *record) {
		r.Versions = versions
		for _, ref := range versions.All("amd64") {
			r.Digests[ref.String()] = []string{"genuine"}
		}
	}))
	return c
}

func upgradesOf(t *testing.T, c *Cluster) (artifact.Versions, string) {
	asked, err := c.resolveVersions(t.Context())
	assert.NilError(t, err)
	upgrades := c.withSecurityUpgrades(t.Context(), asked, c.ledger.read().sentArtifacts(asked))
	layout := c.sketch()
	layout.Balancer.Inside = "" // so that the nodes run HAProxy
	return upgrades.versions, strings.Join(c.securityWarnings(c.newDraft(layout, upgrades.versions), upgrades), "\n")
}

func TestUnpinnedComponentsBelowTheFloorAreUpgraded(t *testing.T) {
	want := flawedVersions()
	want.Containerd, want.Runc, want.HAProxy = "2.3.9", "1.5.4", "3.2.26"
	for _, file := range []string{"", "kubernetes: {version: 1.34}", "kubernetes: {version: 1.34.4}"} {
		got, warnings := upgradesOf(t, openRunning(t, flawedVersions(), file))
		assert.Equal(t, got, want)
		assert.Equal(t, warnings, "Kubernetes 1.34.4 reached its end of life on 2026-10-27; "+
			"set kubernetes.version to 1.35, then 1.36, then 1.37, and apply each")
	}
}

func TestKubernetesAndEtcdGetOnlyPatchReleases(t *testing.T) {
	old := artifact.Defaults(artifact.Versions{Kubernetes: "1.33.1", Etcd: "3.5.16"})
	got, _ := upgradesOf(t, openRunning(t, old, "kubernetes: {version: 1.33}"))
	assert.Equal(t, got.Kubernetes+" "+got.Etcd, "1.33.13 3.5.37")
	got, _ = upgradesOf(t, openRunning(t, old, "kubernetes: {version: 1.33.1}"))
	assert.Equal(t, got.Kubernetes, "1.33.1")
}

func TestPinnedComponentsStayAndAreReported(t *testing.T) {
	c := openRunning(t, flawedVersions(), "kubernetes: {components: {containerd: 2.1.5, haproxy: 3.2.12}}")
	got, warnings := upgradesOf(t, c)
	assert.Equal(t, got, flawedVersions().With("runc", "1.5.4"))
	assert.Check(t, is.Regexp(`containerd 2.1.5 is below the security floor.*set kubernetes.components.containerd to 2.3.9`, warnings))
	assert.Check(t, is.Regexp(`HAProxy 3.2.12 is below the security floor.*set kubernetes.components.haproxy to 3.2.26`, warnings))
}

// staleMirror carries only the containerd that the cluster was made with.
type staleMirror struct{ fakeSource }

func (staleMirror) Check(_ context.Context, ref artifact.Ref) error {
	if ref.Name == "containerd" && ref.Version != flawedVersions().Containerd {
		return errors.New("404 Not Found")
	}
	return nil
}

func TestAFixThatCannotBeFetchedIsReportedAndStopsNothing(t *testing.T) {
	c := openRunning(t, flawedVersions(), "")
	c.source = staleMirror{}
	got, warnings := upgradesOf(t, c)
	assert.Equal(t, got.Containerd+" "+got.Runc, "2.1.5 1.5.4")
	assert.Check(t, is.Regexp(`containerd 2.1.5 .*the upgrade to 2.3.9 waits until it can be fetched: 404`, warnings))
}

// downloads has every artifact, or none. Each is an empty file.
type downloads struct {
	fakeSource
	err error
}

func (d downloads) Check(context.Context, artifact.Ref) error { return d.err }
func (d downloads) Fetch(context.Context, artifact.Ref) (artifact.File, error) {
	file, err := artifact.Describe(os.DevNull)
	return file, errors.Join(err, d.err)
}

func TestABundleGainsTheSecurityUpgradesThatCanBeDownloaded(t *testing.T) {
	c := openRunning(t, flawedVersions(), "")
	// No node has been sent HAProxy's image, which a bundle holds all the same.
	delete(c.ledger.record.Digests, flawedVersions().Ref(artifact.HAProxyImage, "amd64").String())
	dir, arches := t.TempDir(), []string{"amd64"}
	assert.NilError(t, artifact.WriteBundle(t.Context(), dir, downloads{}, flawedVersions(), arches, nil))
	old, err := artifact.OpenBundle(dir)
	assert.NilError(t, err)

	c.source = artifact.Fallback{Bundle: old, Other: downloads{err: errors.New("no network")}}
	written, err := c.WriteBundle(t.Context(), t.TempDir(), arches, nil)
	assert.NilError(t, err)
	assert.Equal(t, written, flawedVersions())

	c.source = artifact.Fallback{Bundle: old, Other: downloads{}}
	out := t.TempDir()
	_, err = c.WriteBundle(t.Context(), out, arches, nil)
	assert.NilError(t, err)
	c.source, err = artifact.OpenBundle(out)
	assert.NilError(t, err)
	upgraded, _ := upgradesOf(t, c)
	assert.Equal(t, upgraded.Containerd+" "+upgraded.HAProxy, "2.3.9 3.2.26")
	assert.NilError(t, c.source.Check(t.Context(), flawedVersions().Ref("containerd", "amd64")), "replace needs it until the upgrade")
}

func TestAClusterThatIsDownIsRepairedBeforeItsSecurityUpgrades(t *testing.T) {
	c := openRunning(t, flawedVersions(), "")
	upgrades := c.planSecurityUpgrades(t.Context(), flawedVersions())
	assert.Equal(t, upgrades.versions, flawedVersions())
	warnings := c.securityWarnings(c.newDraft(c.sketch(), upgrades.versions), upgrades)
	assert.Check(t, is.Regexp(`containerd 2.1.5 .*after the API answers`, strings.Join(warnings, "\n")))
}

func TestAPlanReportsAnEndedKubernetesByTheClock(t *testing.T) {
	isolate(t)
	for year, want := range map[int]bool{2026: false, 2027: true} {
		c := open(t, t.TempDir(), "kubernetes: {version: 1.35}")
		c.options.Now = func() time.Time { return time.Date(year, 3, 1, 0, 0, 0, 0, time.UTC) }
		result, err := c.Plan(t.Context())
		c.Close()
		assert.NilError(t, err)
		reported := strings.Contains(strings.Join(result.Warnings, "\n"), "end of life on 2027-02-28; set kubernetes.version to 1.37")
		assert.Check(t, is.Equal(reported, want), result.Warnings)
	}
}

func TestARestoreUndoesNoSecurityUpgrade(t *testing.T) {
	upgraded, saved := flawedVersions().With("containerd", "2.3.9"), &record{Versions: flawedVersions()}
	got, err := openRunning(t, upgraded, "").restoredVersions(t.Context(), saved)
	assert.NilError(t, err)
	assert.Equal(t, got, upgraded)
	got, err = openRunning(t, upgraded, "kubernetes: {components: {containerd: 2.1.5}}").restoredVersions(t.Context(), saved)
	assert.NilError(t, err)
	assert.Equal(t, got, flawedVersions())
}

func TestSecurityUpgradesAreNoUnappliedEdit(t *testing.T) {
	c := openRunning(t, flawedVersions(), "")
	at, err := c.standstill(t.Context())
	assert.NilError(t, err)
	assert.Equal(t, at.stage.versions, flawedVersions())
}

func TestATwinIsBuiltOnTheRecordedVersions(t *testing.T) {
	isolate(t)
	c := open(t, t.TempDir(), "")
	defer c.Close()
	c.options.Versions = flawedVersions()
	assert.Equal(t, c.planSecurityUpgrades(t.Context(), flawedVersions()).versions, flawedVersions())
	assert.Assert(t, c.HasSecurityUpgrades(flawedVersions()))
}

func TestANewMinorMovesTheRuntimeForwardOnly(t *testing.T) {
	running := flawedVersions()
	running.Containerd, running.Runc, running.CNI = "2.0.15", "1.6.1", "1.9.0"
	c := openRunning(t, running, "kubernetes: {version: 1.35, components: {cni: 1.9.0}}")
	got, err := c.resolveVersions(t.Context())
	assert.NilError(t, err)
	assert.DeepEqual(t, []string{got.Containerd, got.Runc, got.CNI, got.HAProxy, got.Etcd}, []string{"2.3.9", "1.6.1", "1.9.0", "3.2.26", "3.6.14"})
}

func TestKubeadmRefusesAnEtcdThatItCannotStart(t *testing.T) {
	isolate(t)
	kubeadm := func(pools, settings string) string {
		return pools + "kubernetes: {distribution: kubeadm, " + settings + "}\n"
	}
	const external = "pools: [{name: db, roles: [etcd]}, {name: cp, roles: [control-plane, worker]}]\n"
	for _, test := range []struct{ pools, from, to, want string }{
		{threeAndTwo, "version: 1.35, components: {etcd: 3.5.33}", "version: 1.36", "kubeadm 1.36 cannot start etcd 3.5.33"},
		{threeAndTwo, "version: 1.35, components: {etcd: 3.5.33}", "version: 1.36, components: {etcd: 3.6.18}", ""},
		{external, "version: 1.35, components: {etcd: 3.5.33}", "version: 1.36", ""},
		{threeAndTwo, "version: 1.33, components: {etcd: 3.6.18}", "version: 1.33, components: {etcd: 3.7.5}", "kubeadm 1.33 cannot start etcd 3.7.5"},
		{threeAndTwo, "version: 1.33, components: {etcd: 3.6.18}", "version: 1.34, components: {etcd: 3.7.5}", ""},
		{threeAndTwo, "", "components: {etcd: 3.5.33}", "kubeadm 1.37 cannot start etcd 3.5.33"},
	} {
		dir := t.TempDir()
		if test.from != "" {
			create(t, dir, kubeadm(test.pools, test.from))
		}
		_, err := routeTo(t, dir, kubeadm(test.pools, test.to))
		if test.want == "" {
			assert.Check(t, err, test.to)
			continue
		}
		assert.Check(t, is.ErrorContains(err, test.want))
		assert.Check(t, is.ErrorContains(err, "set kubernetes.components.etcd to 3.6."))
		assert.Check(t, is.Equal(fail.KindOf(err), fail.Refused))
	}
}
