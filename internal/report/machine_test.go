package report

import (
	"fmt"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"

	"slipway/internal/distro"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/node"
)

func TestOnlyTheClockThatDiffersFromMostIsBlamed(t *testing.T) {
	for name, test := range map[string]struct {
		ahead  []time.Duration
		doubt  time.Duration
		blamed []string
	}{
		"one node":      {ahead: []time.Duration{0, -10 * time.Minute, 0}, blamed: []string{"1: its clock is 10m0s behind"}},
		"one of two":    {ahead: []time.Duration{time.Hour, 0}, blamed: []string{"0: its clock is 1h0m0s ahead"}},
		"this computer": {ahead: []time.Duration{time.Hour, time.Hour}},
		"the only node": {ahead: []time.Duration{time.Hour}},
		"a slow link":   {ahead: []time.Duration{0, 70 * time.Second}, doubt: 20 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			var nodes []*model.Node
			for _, ahead := range test.ahead {
				n := &model.Node{Node: &distro.Node{}, Seen: &node.Observed{}}
				n.Facts.ClockAhead, n.Facts.ClockDoubt = ahead, test.doubt
				nodes = append(nodes, n)
			}
			var blamed []string
			for i, n := range nodes {
				if _, problem := checkClock(n, localClockLag(nodes), len(nodes) == 1); problem != nil {
					blamed = append(blamed, fmt.Sprint(i, ": ", newProblem("", problem).Cause))
				}
			}
			assert.DeepEqual(t, blamed, test.blamed)
		})
	}
}

func TestADiskThatTakesNoMore(t *testing.T) {
	roomy := node.Disk{MountPoint: "/my disk", Free: 1 << 30, Size: 1 << 40, Writable: true}
	assert.NilError(t, checkDisk("a", roomy))

	full, noInodes, readOnly := roomy, roomy, roomy
	full.Free = 50 << 20
	noInodes.Inodes, noInodes.FreeInodes = 1<<20, 3
	readOnly.Writable = false
	assert.ErrorContains(t, checkDisk("a", full), "is full, with 50 of 1048576 MiB free")
	assert.ErrorContains(t, checkDisk("a", full), `slipway ssh a -- 'du -xah '\''/my disk'\'' | sort -h | tail'`)
	assert.ErrorContains(t, checkDisk("a", noInodes), "is out of inodes")
	assert.ErrorContains(t, checkDisk("a", readOnly), "is read-only")
}

func TestOnlyPressuresThatHoldAreProblems(t *testing.T) {
	live := &kubeobj.Node{}
	live.Status.Conditions = []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionUnknown},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue, Message: "kubelet has disk pressure"},
	}
	problems := pressures(live)
	assert.Equal(t, len(problems), 1)
	assert.ErrorContains(t, problems[0], "its Node reports DiskPressure: kubelet has disk pressure\nnext: make room")
}
