package lifecycle

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/model"
	"slipway/internal/record"
	"slipway/internal/registry"
)

const (
	stackedEtcd  = "pools: [{name: cp, roles: [control-plane, etcd], count: 3}, {name: work, roles: [worker]}]\n"
	externalEtcd = "pools: [{name: db, roles: [etcd]}, {name: cp, roles: [control-plane, worker]}]\n"
)

// specWith takes the keys under kubernetes.
func specWith(t *testing.T, pools, kubernetes string) *model.Spec {
	t.Helper()
	file := "apiVersion: slipway/v1\nname: demo\nprovider: {local: {}}\n" + pools + "kubernetes: {" + kubernetes + "}\n"
	cfg, err := config.Parse([]byte(file), config.Source{Name: "test", Dir: t.TempDir()})
	assert.NilError(t, err)
	distribution := registry.Distribution(cfg)
	return &model.Spec{Config: cfg, Distro: distribution, Traits: distribution.Traits()}
}

// runningOn returns the state of a cluster that was made with the versions, and the defaults for the rest.
func runningOn(kubernetes, etcd string) *record.State {
	return &record.State{
		Versions: artifact.Defaults(artifact.Versions{Kubernetes: kubernetes, Etcd: etcd}),
		Nodes:    map[string]record.Node{"cp-1": {HoldsData: true}},
	}
}

func checkFileVersions(spec *model.Spec, st *record.State) error {
	return CheckVersions(spec, st, artifact.Defaults(WantedVersions(spec.Config, st)))
}

func TestUnsupportedMovesAreRefusedWithTheRoute(t *testing.T) {
	for kubernetes, want := range map[string]string{
		"version: 1.36": "Kubernetes cannot skip a minor version, from 1.33.4 to 1.36.8\n" +
			"next: set kubernetes.version to a release of each of 1.34, 1.35, 1.36 in turn",
		"version: 1.32":             "Kubernetes cannot go back from 1.33.4 to 1.32.",
		"version: 1.33.3":           "Kubernetes cannot go back from 1.33.4 to 1.33.3",
		"components: {etcd: 3.7.1}": "each of 3.6, 3.7 in turn",
		"components: {etcd: 3.5.9}": "etcd cannot go back from 3.5.16 to 3.5.9",
		"components: {etcd: 4.0.0}": "no way from etcd 3.5.16 to 4.0.0",
	} {
		err := checkFileVersions(specWith(t, stackedEtcd, kubernetes), runningOn("1.33.4", "3.5.16"))
		assert.Check(t, cmp.ErrorContains(err, want))
		assert.Check(t, cmp.Equal(fail.KindOf(err), fail.Refused), kubernetes)
	}
}

func TestSomeComponentsFollowTheMinorOfKubernetes(t *testing.T) {
	spec := specWith(t, stackedEtcd, "version: 1.34.3")
	v := artifact.Defaults(WantedVersions(spec.Config, runningOn("1.33.4", "3.5.16")))
	assert.DeepEqual(t, []string{v.CoreDNS, v.Pause, v.Crictl, v.Containerd, v.Etcd},
		[]string{"1.12.1", "3.10.1", "1.34.0", "2.3.9", "3.5.16"})
}

func TestKubeadmRefusesAnEtcdThatItCannotStart(t *testing.T) {
	for _, test := range []struct {
		pools    string
		from     *record.State
		to, want string
	}{
		{stackedEtcd, runningOn("1.35", "3.5.33"), "version: 1.36", "kubeadm 1.36 cannot start etcd 3.5.33"},
		{stackedEtcd, runningOn("1.35", "3.5.33"), "version: 1.36, components: {etcd: 3.6.18}", ""},
		{externalEtcd, runningOn("1.35", "3.5.33"), "version: 1.36", ""},
		{stackedEtcd, runningOn("1.33", "3.6.18"), "version: 1.33, components: {etcd: 3.7.5}", "kubeadm 1.33 cannot start etcd 3.7.5"},
		{stackedEtcd, runningOn("1.33", "3.6.18"), "version: 1.34, components: {etcd: 3.7.5}", ""},
		{stackedEtcd, &record.State{}, "components: {etcd: 3.5.33}", "kubeadm 1.37 cannot start etcd 3.5.33"},
	} {
		err := checkFileVersions(specWith(t, test.pools, "distribution: kubeadm, "+test.to), test.from)
		if test.want == "" {
			assert.Check(t, err, test.to)
			continue
		}
		assert.Check(t, cmp.ErrorContains(err, test.want))
		assert.Check(t, cmp.ErrorContains(err, "set kubernetes.components.etcd to 3.6."))
		assert.Check(t, cmp.Equal(fail.KindOf(err), fail.Refused))
	}
}
