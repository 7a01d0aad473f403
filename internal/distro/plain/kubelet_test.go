package plain_test

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"slipway/internal/distro"
	"slipway/internal/distro/base"
)

func kubeletOf(t *testing.T, c *distro.Cluster, n *distro.Node) (settings kubeletv1beta1.KubeletConfiguration) {
	assert.NilError(t, yaml.UnmarshalStrict(filesOf(t, c, n)[base.KubeletConfigPath].Content, &settings))
	return settings
}

func TestAControlPlaneReservesRoomForItself(t *testing.T) {
	reserved := func(file string, adjust func(*distro.Node)) map[string]string {
		c := describe(t, stacked+file)
		adjust(c.Nodes[0])
		return kubeletOf(t, c, c.Nodes[0]).SystemReserved
	}
	asItIs := func(*distro.Node) {}
	assert.DeepEqual(t, reserved("", asItIs), map[string]string{"cpu": "650m", "memory": "640Mi"})
	assert.DeepEqual(t, reserved("kubernetes: {kubelet: {systemReserved: {cpu: '1'}}}", asItIs), map[string]string{"cpu": "1"})
	assert.Check(t, reserved("kubernetes: {extraArgs: {kubelet: {reserved-cpus: '0'}}}", asItIs) == nil)
	assert.Check(t, reserved("", func(n *distro.Node) { n.Facts.Container = true }) == nil)
	assert.Check(t, reserved("", func(n *distro.Node) { n.Facts.HasKubelet = true }) == nil, "its pods may fill it already")

	c := describe(t, stacked)
	assert.Check(t, kubeletOf(t, c, c.Nodes[3]).SystemReserved == nil, "a worker has no control plane")
}

func TestPodsGetTimeToStopUnlessTheFileSaysOtherwise(t *testing.T) {
	for file, want := range map[string][2]time.Duration{
		"": {30 * time.Second, 10 * time.Second},
		"kubernetes: {kubelet: {shutdownGracePeriod: 5s}}":                     {5 * time.Second, 0},
		"kubernetes: {featureGates: {GracefulNodeShutdown: false}}":            {},
		"kubernetes: {kubelet: {featureGates: {GracefulNodeShutdown: false}}}": {},
	} {
		c := describe(t, stacked+file)
		settings := kubeletOf(t, c, c.Nodes[0])
		assert.Equal(t, [2]time.Duration{settings.ShutdownGracePeriod.Duration, settings.ShutdownGracePeriodCriticalPods.Duration}, want, file)
	}
}

func TestOnlyAnOfflineKubeletStopsVerifyingPulls(t *testing.T) {
	for _, test := range []struct {
		version string
		offline bool
		want    kubeletv1beta1.ImagePullCredentialsVerificationPolicy
	}{
		{"1.37.3", true, kubeletv1beta1.NeverVerify},
		{"1.35.0", true, kubeletv1beta1.NeverVerify},
		{"1.37.3", false, ""},
		// This kubelet refuses the key.
		{"1.34.3", true, ""},
	} {
		c := describe(t, stacked)
		c.Versions.Kubernetes, c.Offline = test.version, test.offline
		assert.Equal(t, kubeletOf(t, c, c.Nodes[0]).ImagePullCredentialsVerificationPolicy, test.want, "%+v", test)
	}
}
