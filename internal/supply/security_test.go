package supply

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/record"
)

// flawedVersions are what the first release of slipway chose.
func flawedVersions() artifact.Versions {
	return artifact.Versions{
		Kubernetes: "1.34.4", Etcd: "3.6.14", Containerd: "2.1.5", Runc: "1.4.3", CNI: "1.9.1", Crictl: "1.34.0",
		CoreDNS: "1.12.1", Pause: "3.10.1", Busybox: "1.37.0", HAProxy: "3.2.12",
	}
}

// mirror has every release, but for those that lacks reports. Each is an empty file.
type mirror struct {
	artifact.Source
	lacks func(artifact.Ref) bool
}

func (mirror) Resolve(_ context.Context, want artifact.Versions) (artifact.Versions, error) {
	return artifact.Defaults(want), nil
}

func (m mirror) Check(_ context.Context, ref artifact.Ref) error {
	if m.lacks != nil && m.lacks(ref) {
		return errors.New("404 Not Found")
	}
	return nil
}

func (mirror) Fetch(context.Context, artifact.Ref) (artifact.File, error) {
	return artifact.Describe(os.DevNull)
}

// running returns the supply of a cluster that runs the versions, on the last day of 2026. It takes the keys under kubernetes.
func running(t *testing.T, versions artifact.Versions, kubernetes string) *Supply {
	t.Helper()
	file := "apiVersion: slipway/v1\nname: demo\nprovider: {local: {}}\nkubernetes: {" + kubernetes + "}\n"
	cfg, err := config.Parse([]byte(file), config.Source{Name: "test", Dir: t.TempDir()})
	assert.NilError(t, err)
	st := &record.State{Versions: versions, Nodes: map[string]record.Node{"cp-1": {HoldsData: true}}, Digests: map[string][]string{}}
	for _, ref := range versions.All("amd64") {
		st.Digests[ref.String()] = []string{"genuine"}
	}
	store := record.NewStore(nil, false)
	store.Inherit(st)
	now := func() time.Time { return time.Date(2026, time.December, 31, 0, 0, 0, 0, time.UTC) }
	return &Supply{Settings: Settings{Config: cfg, Store: store, Now: now}, Source: mirror{}}
}

// planned returns the versions that a plan chooses while the API answers, and its warnings.
func planned(t *testing.T, s *Supply) (artifact.Versions, string) {
	t.Helper()
	return plannedFrom(t, s, &model.Inventory{State: s.Store.Read(), Now: s.Now(), APINodes: map[string]*kubeobj.Node{}})
}

func plannedFrom(t *testing.T, s *Supply, inv *model.Inventory) (artifact.Versions, string) {
	t.Helper()
	asked, err := s.Resolve(t.Context(), inv.State)
	assert.NilError(t, err)
	upgrades := s.PlanSecurityUpgrades(t.Context(), inv, asked)
	var warnings []string
	for _, warning := range s.Warnings(inv.State, upgrades) {
		warnings = append(warnings, warning.Text)
	}
	return upgrades.Versions, strings.Join(warnings, "\n")
}

func TestUnpinnedComponentsBelowTheFloorAreUpgraded(t *testing.T) {
	want := flawedVersions().With("containerd", "2.3.9").With("runc", "1.5.4").With("haproxy", "3.2.26")
	for _, kubernetes := range []string{"", "version: 1.34", "version: 1.34.4"} {
		got, warnings := planned(t, running(t, flawedVersions(), kubernetes))
		assert.Equal(t, got, want)
		assert.Equal(t, warnings, "Kubernetes 1.34.4 reached its end of life on 2026-10-27; "+
			"set kubernetes.version to 1.35, then 1.36, then 1.37, and apply each")
	}
}

func TestKubernetesAndEtcdGetOnlyPatchReleases(t *testing.T) {
	old := artifact.Defaults(artifact.Versions{Kubernetes: "1.33.1", Etcd: "3.5.16"})
	got, _ := planned(t, running(t, old, "version: 1.33"))
	assert.Equal(t, got.Kubernetes+" "+got.Etcd, "1.33.13 3.5.37")
	got, _ = planned(t, running(t, old, "version: 1.33.1"))
	assert.Equal(t, got.Kubernetes, "1.33.1")
}

func TestPinnedComponentsStayAndAreReported(t *testing.T) {
	got, warnings := planned(t, running(t, flawedVersions(), "components: {containerd: 2.1.5, haproxy: 3.2.12}"))
	assert.Equal(t, got, flawedVersions().With("runc", "1.5.4"))
	assert.Check(t, cmp.Regexp(`containerd 2.1.5 is below the security floor.*set kubernetes.components.containerd to 2.3.9`, warnings))
	assert.Check(t, cmp.Regexp(`HAProxy 3.2.12 is below the security floor.*set kubernetes.components.haproxy to 3.2.26`, warnings))
}

func TestAFixThatCannotBeFetchedIsReportedAndStopsNothing(t *testing.T) {
	s := running(t, flawedVersions(), "")
	s.Source = mirror{lacks: func(ref artifact.Ref) bool { return ref.Name == "containerd" && ref.Version != "2.1.5" }}
	got, warnings := planned(t, s)
	assert.Equal(t, got.Containerd+" "+got.Runc, "2.1.5 1.5.4")
	assert.Check(t, cmp.Regexp(`containerd 2.1.5 .*the upgrade to 2.3.9 waits until it can be fetched: 404`, warnings))
}

func TestAClusterThatIsDownIsRepairedBeforeItsSecurityUpgrades(t *testing.T) {
	s := running(t, flawedVersions(), "")
	got, warnings := plannedFrom(t, s, &model.Inventory{State: s.Store.Read(), Now: s.Now()})
	assert.Equal(t, got, flawedVersions())
	assert.Check(t, cmp.Regexp(`containerd 2.1.5 .*after the API answers`, warnings))
}

func TestATwinIsBuiltOnTheRecordedVersions(t *testing.T) {
	s := running(t, flawedVersions(), "")
	got, _ := plannedFrom(t, s, &model.Inventory{New: true, State: &record.State{Versions: flawedVersions()}, Now: s.Now()})
	assert.Equal(t, got, flawedVersions())
	assert.Assert(t, s.HasSecurityUpgrades(flawedVersions()))
}

func TestANewMinorMovesTheRuntimeForwardOnly(t *testing.T) {
	versions := flawedVersions().With("containerd", "2.0.15").With("runc", "1.6.1").With("cni", "1.9.0")
	s := running(t, versions, "version: 1.35, components: {cni: 1.9.0}")
	got, err := s.Resolve(t.Context(), s.Store.Read())
	assert.NilError(t, err)
	assert.DeepEqual(t, []string{got.Containerd, got.Runc, got.CNI, got.HAProxy, got.Etcd}, []string{"2.3.9", "1.6.1", "1.9.0", "3.2.26", "3.6.14"})
}

func TestAnyPatchInTheBundleThatIsLateEnoughIsTheWaypoint(t *testing.T) {
	versions := flawedVersions().With("etcd", "3.5.16")
	s, dir := running(t, versions, ""), t.TempDir()
	// The last one is the bundle's own choice for that Kubernetes.
	for _, etcd := range []string{"3.5.33", "3.6.14", "3.5.16"} {
		assert.NilError(t, artifact.WriteBundle(t.Context(), dir, mirror{}, versions.With("etcd", etcd), []string{"amd64"}, nil))
	}
	var err error
	s.Source, err = artifact.OpenBundle(dir)
	assert.NilError(t, err)
	waypoint, err := s.Waypoint(t.Context(), s.Store.Read(), versions.With("etcd", "3.6.14"))
	assert.NilError(t, err)
	assert.Equal(t, waypoint.Etcd, "3.5.33")
}
