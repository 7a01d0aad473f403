package kubeobj

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/plan"
)

// ownPause marks an object whose reboots slipway paused, so that it never ends another's pause.
const ownPause = "slipway/reboots-paused"

// A hold is an annotation that keeps another program from rebooting nodes.
type hold struct{ key, value string }

var (
	operatorHold = hold{"flatcar-linux-update.v1.flatcar-linux.net/reboot-paused", "true"}
	kuredHold    = hold{"weave.works/kured-node-lock", `{"nodeID":"manual"}`}
)

// PausedKured returns the annotations with which kured starts out paused.
func PausedKured() map[string]string {
	return map[string]string{kuredHold.key: kuredHold.value, ownPause: "true"}
}

// set adds or removes the annotation, and returns what it has changed.
func (h hold) set(meta *metav1.ObjectMeta, kind string, paused bool) []plan.Change {
	change := plan.Change{Action: plan.Create, Subject: "annotation " + h.key, Detail: "on " + kind + " " + meta.Name}
	switch held := meta.Annotations[h.key] == h.value; {
	case paused && !held:
		metav1.SetMetaDataAnnotation(meta, h.key, h.value)
		metav1.SetMetaDataAnnotation(meta, ownPause, "true")
	case !paused && meta.Annotations[ownPause] != "":
		change.Action = plan.Update
		change.Detail = "taken off " + kind + " " + meta.Name
		delete(meta.Annotations, ownPause)
		if held {
			delete(meta.Annotations, h.key)
		}
	default:
		return nil
	}
	return []plan.Change{change}
}

// SetNodePause pauses or resumes the Node's reboots by Flatcar's update operator, and returns what it has changed.
func SetNodePause(node *Node, paused bool) []plan.Change {
	return operatorHold.set(&node.ObjectMeta, "Node", paused)
}

// SetKuredPause takes or releases the lock on kured's DaemonSet, and returns what it has changed.
func SetKuredPause(kured *metav1.ObjectMeta, paused bool) []plan.Change {
	return kuredHold.set(kured, "DaemonSet", paused)
}

// NodePause returns what SetNodePause would do to the Node, which is nil if it is still to be made.
func NodePause(name string, live *Node, paused bool) []plan.Change {
	meta := &metav1.ObjectMeta{Name: name}
	if live != nil {
		meta = live.ObjectMeta.DeepCopy()
	}
	return operatorHold.set(meta, "Node", paused)
}

// KuredHolder reports whether kured's lock is taken, and by which node.
func KuredHolder(meta metav1.ObjectMeta) (holder string, locked bool) {
	var lock struct {
		NodeID string `json:"nodeID"`
	}
	text, locked := meta.Annotations[kuredHold.key]
	// Any other form of lock names no one holder.
	_ = json.Unmarshal([]byte(text), &lock)
	return lock.NodeID, locked
}
