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
