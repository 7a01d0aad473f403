package kube

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/kubeobj"
	"slipway/internal/plan"
)

// KuredPause returns what PauseReboots would do to kured, if that is installed, and a warning if it cannot be held back.
func (c *Client) KuredPause(ctx context.Context, paused bool) (_ []plan.Change, warning string, _ error) {
	kured, err := c.typed.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, "kured", metav1.GetOptions{})
	if err != nil {
		return nil, "", unlessGone(err)
	}
	switch holder, locked := kubeobj.KuredHolder(kured.ObjectMeta); {
	case paused && locked && holder == "":
		return nil, "kured's lock is not of the kind that one node holds, so updates.rebootsPaused does not hold kured back", nil
	case paused && holder == "manual":
		return nil, "", nil
	}
	return kubeobj.SetKuredPause(&kured.ObjectMeta, paused), "", nil
}

// PauseReboots holds back or releases Flatcar's update operator and kured. It fails while a node has kured's lock.
func (c *Client) PauseReboots(ctx context.Context, paused bool) error {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	for name, live := range nodes {
		if kubeobj.NodePause(name, live, paused) == nil {
			continue
		}
		if err := c.editNode(ctx, name, func(node *kubeobj.Node) bool { return kubeobj.SetNodePause(node, paused) != nil }); err != nil {
			return err
		}
	}
	daemonSets := c.typed.AppsV1().DaemonSets(metav1.NamespaceSystem)
	kured, err := daemonSets.Get(ctx, "kured", metav1.GetOptions{})
	if err != nil {
		return unlessGone(err)
	}
	switch holder, locked := kubeobj.KuredHolder(kured.ObjectMeta); {
	case paused && holder != "" && holder != "manual":
		return fmt.Errorf("kured is rebooting %s, and its lock is not taken from it", holder)
	case paused && locked, kubeobj.SetKuredPause(&kured.ObjectMeta, paused) == nil:
		return nil
	}
	_, err = daemonSets.Update(ctx, kured, metav1.UpdateOptions{FieldManager: fieldManager})
	return err
}
