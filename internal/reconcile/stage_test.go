package reconcile

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/model"
	"slipway/internal/node"
)

func TestWaitingForAMisspeltNameIsAnError(t *testing.T) {
	for _, test := range []struct {
		name     string
		service  node.Service
		manifest distro.Manifest
		want     string
	}{
		{name: "a service of the node", service: node.Service{After: []string{"runtime"}}},
		{name: "a part of a service", service: node.Service{After: []string{"shim"}}},
		{name: "a service of another node", service: node.Service{Needs: []string{"store"}}},
		{name: "a standard service that no node has yet", service: node.Service{Needs: []string{distro.APIServer}}},
		{name: "another manifest", manifest: distro.Manifest{After: "access", Needs: []string{"agent"}}},
		{name: "misspelt After", service: node.Service{After: []string{"runtmie"}}, want: "node/a/agent wait for runtmie"},
		{name: "After on another node", service: node.Service{After: []string{"store"}}, want: "node/a/agent wait for store"},
		{name: "misspelt Needs", service: node.Service{Needs: []string{"kube-apisever"}}, want: "node/a/agent wait for kube-apisever"},
		{name: "a manifest's Needs", manifest: distro.Manifest{Needs: []string{"agnet"}}, want: "addon/dns wait for agnet"},
		{name: "a manifest's After", manifest: distro.Manifest{After: "acess"}, want: "addon/dns wait for acess"},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.service.Name = "agent"
			test.manifest.Name = "dns"
			runtime := node.Service{Name: "runtime", Parts: map[string]node.Part{"shim": {}}}
			transition := &model.Transition{Snapshot: &model.Snapshot{
				Nodes:     []*model.Node{nodeRunning("a", runtime, test.service), nodeRunning("b", node.Service{Name: "store"})},
				Manifests: []model.Manifest{{Manifest: distro.Manifest{Name: "access"}}, {Manifest: test.manifest}},
			}}
			if test.want == "" {
				assert.NilError(t, checkNames(transition))
				return
			}
			_, err := buildStage(transition, nil, nil, Addons{})
			assert.Error(t, err, "the distribution makes "+test.want+", which does not exist")
		})
	}
}

func nodeRunning(name string, services ...node.Service) *model.Node {
	return &model.Node{Node: &distro.Node{Node: config.Node{Name: name}}, Services: services}
}
