package kube

import (
	"testing"

	"gotest.tools/v3/assert"
	"k8s.io/client-go/kubernetes/fake"

	"slipway/internal/kubeobj"
)

func TestANewNodeHasRoomForStaticPods(t *testing.T) {
	client := &Client{typed: fake.NewClientset()}
	assert.NilError(t, client.Register(t.Context(), kubeobj.Registration{Name: "work-1"}))
	nodes, err := client.Nodes(t.Context())
	assert.NilError(t, err)
	room := nodes["work-1"].Status.Allocatable
	assert.Assert(t, room.Pods().Value() >= 5 && room.Cpu().MilliValue() >= 1000 && room.Memory().Value() >= 1<<30, "%v", room)
}
