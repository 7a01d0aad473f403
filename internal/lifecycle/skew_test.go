package lifecycle

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/record"
)

func TestOldKubeletsOfOthersHoldAnUpgradeBack(t *testing.T) {
	inv := &model.Inventory{State: &record.State{Nodes: map[string]record.Node{"ours": {}}}, APINodes: map[string]*kubeobj.Node{}}
	for name, version := range map[string]string{"ours": "v1.30.1", "near": "v1.31.0", "far": "v1.30.9+other1", "silent": ""} {
		inv.APINodes[name] = &kubeobj.Node{}
		inv.APINodes[name].Status.NodeInfo.KubeletVersion = version
	}
	assert.ErrorContains(t, checkUnmanagedKubelets(inv, "1.34.3"), "1.34.3, and far runs v1.30.9+other1\n")
}
