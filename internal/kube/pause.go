package kube

import (
	"context"
	"encoding/json"
	"fmt"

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

// set returns what it has changed.
func (h hold) set(meta *metav1.ObjectMeta, kind string, paused bool) []plan.Change {
	change := plan.Change{Action: plan.Create, Subject: "annotation " + h.key, Detail: "on " + kind + " " + meta.Name}
	switch held := meta.Annotations[h.key] == h.value; {
	case paused && !held:
		metav1.SetMetaDataAnnotation(meta, h.key, h.value)
		metav1.SetMetaDataAnnotation(meta, ownPause, "true")
	case !paused && meta.Annotations[ownPause] != "":
		change.Action = plan.Delete
		if delete(meta.Annotations, ownPause); held {
			delete(meta.Annotations, h.key)
		}
	default:
		return nil
	}
	return []plan.Change{change}
}

// NodePause returns what PauseReboots would do to the Node, which is nil if it is still to be made.
func NodePause(name string, live *Node, paused bool) []plan.Change {
	meta := &metav1.ObjectMeta{Name: name}
	if live != nil {
		meta = live.ObjectMeta.DeepCopy()
	}
	return operatorHold.set(meta, "Node", paused)
}

// KuredPause returns what PauseReboots would do to kured, if that is installed, and a warning if it cannot be held back.
func (c *Client) KuredPause(ctx context.Context, paused bool) (_ []plan.Change, warning string, _ error) {
	kured, err := c.typed.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, "kured", metav1.GetOptions{})
	if err != nil {
		return nil, "", unlessGone(err)
	}
	switch holder, locked := kuredHolder(kured.ObjectMeta); {
	case paused && locked && holder == "":
		return nil, "kured's lock is not of the kind that one node holds, so updates.rebootsPaused does not hold kured back", nil
	case paused && holder == "manual":
		return nil, "", nil
	}
	return kuredHold.set(&kured.ObjectMeta, "DaemonSet", paused), "", nil
}

func kuredHolder(meta metav1.ObjectMeta) (holder string, locked bool) {
	var lock struct {
		NodeID string `json:"nodeID"`
	}
	text, locked := meta.Annotations[kuredHold.key]
	// Any other form of lock names no one holder.
	_ = json.Unmarshal([]byte(text), &lock)
	return lock.NodeID, locked
}

// PauseReboots holds back or releases Flatcar's update operator and kured. It fails while a node has kured's lock.
func (c *Client) PauseReboots(ctx context.Context, paused bool) error {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	for name, live := range nodes {
		if NodePause(name, live, paused) == nil {
			continue
		}
		if err := c.editNode(ctx, name, func(node *Node) bool { return operatorHold.set(&node.ObjectMeta, "Node", paused) != nil }); err != nil {
			return err
		}
	}
	daemonSets := c.typed.AppsV1().DaemonSets(metav1.NamespaceSystem)
	kured, err := daemonSets.Get(ctx, "kured", metav1.GetOptions{})
	if err != nil {
		return unlessGone(err)
	}
	switch holder, locked := kuredHolder(kured.ObjectMeta); {
	case paused && holder != "" && holder != "manual":
		return fmt.Errorf("kured is rebooting %s, and its lock is not taken from it", holder)
	case paused && locked, kuredHold.set(&kured.ObjectMeta, "DaemonSet", paused) == nil:
		return nil
	}
	_, err = daemonSets.Update(ctx, kured, metav1.UpdateOptions{FieldManager: fieldManager})
	return err
}
