package distro

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
)

// The API rejects a Node with two taints of one key and effect.
func TestControlPlaneIsTaintedOnce(t *testing.T) {
	own := config.Taint{Key: "node-role.kubernetes.io/control-plane", Value: "true", Effect: "NoSchedule"}
	for _, taints := range [][]config.Taint{nil, {own}} {
		n := Node{Node: config.Node{Pool: &config.Pool{Roles: []config.Role{config.ControlPlane, config.Etcd}, Taints: taints}}}
		assert.Equal(t, len(n.Taints()), 1)
	}
}
