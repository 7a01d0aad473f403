package kubeadm

import (
	"slices"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/distro"
)

func TestAPodGetsThePoolsFilesInAFolderThatItsFlagsName(t *testing.T) {
	c := describe(t, `kubernetes: {extraArgs: {controllerManager: {flex-volume-plugin-dir: /srv/plugins/}}}
pools: [{name: a, roles: [control-plane, etcd], files: [{path: /srv/plugins/a/b, content: x}]}]`)
	cfg := whole(c, c.Nodes[0])
	assert.Assert(t, slices.ContainsFunc(cfg.ControllerManager.ExtraVolumes, func(v volume) bool { return v.MountPath == "/srv/plugins/a/b" }))
	assert.Equal(t, len(cfg.APIServer.ExtraVolumes), 0)
	services, err := Distribution{}.Services(c, c.Nodes[0])
	assert.NilError(t, err)
	for _, s := range services {
		if s.Pod != "" || s.Name == distro.Kubelet {
			assert.Equal(t, slices.Contains(s.Paths(), "/srv/plugins/a/b"), s.Name == "kube-controller-manager", s.Name)
		}
	}
}

// A shared file goes only when its last owner lets go, so the kubelet would restart with a drop-in that has left the pool.
func TestAPodDoesNotShareADropIn(t *testing.T) {
	c := describe(t, `kubernetes: {extraArgs: {apiServer: {audit-policy-file: /srv/audit.yaml}, kubelet: {config-dir: /srv/kubelet.d}}}
pools: [{name: a, roles: [control-plane, etcd], files: [{path: /srv/audit.yaml, content: x}, {path: /srv/kubelet.d/a.conf, content: x},
  {path: /etc/systemd/system/kubelet.service.d/a.conf, content: x}]}]`)
	services, err := Distribution{}.Services(c, c.Nodes[0])
	assert.NilError(t, err)
	for _, s := range services {
		for _, dropIn := range c.Nodes[0].Pool.Files[1:] {
			assert.Check(t, slices.Contains(s.Paths(), dropIn.Path) == (s.Name == distro.Kubelet), "%s and %s", s.Name, dropIn.Path)
		}
	}
}
