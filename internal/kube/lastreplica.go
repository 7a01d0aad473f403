package kube

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/kubeobj"
)

// drainPass is one round of evictions from a node.
type drainPass struct {
	*podIndex
	node string
	// peers are the nodes that may be out of service at the same time.
	peers   []string
	records map[string]drainRecord
}

// keepLastReplica says why the pod must stay for now, or returns nil. The last ready pod of a workload that had several
// stays until another is ready, unless no other can start before it has gone.
func (d drainPass) keepLastReplica(ctx context.Context, pod *corev1.Pod) error {
	if !serving(pod) {
		return nil
	}
	workload, err := d.workloadOf(ctx, pod)
	if err != nil || d.records[d.node].readyBefore(workload) < 2 {
		return err
	}
	now, err := d.replicasOf(ctx, workload)
	if err != nil || len(now.ready) > 1 {
		return err
	}
	wanted, err := d.wantedReplicas(ctx, workload)
	if err != nil || wanted < 2 {
		return err
	}
	blocks, err := d.blocksOthers(ctx, pod, workload, now)
	if err != nil || blocks {
		return err
	}
	return fmt.Errorf("it is the last ready pod of %s, and stays until another is ready: %s", workload.Title(), d.whyUnready(ctx, now))
}

// blocksOthers reports whether the workload's other pods wait for this node to come back, or for a volume that the pod has.
func (d drainPass) blocksOthers(ctx context.Context, pod *corev1.Pod, workload kubeobj.Ref, now replicas) (bool, error) {
	if now.lackRoom() {
		returns, err := d.earlierPeerReturns(ctx, workload)
		return !returns, err
	}
	for _, claim := range claimsOf(pod) {
		if !slices.ContainsFunc(now.unready, func(other *corev1.Pod) bool { return slices.Contains(claimsOf(other), claim) }) {
			continue
		}
		live, err := d.typed.CoreV1().PersistentVolumeClaims(claim.Namespace).Get(ctx, claim.Name, metav1.GetOptions{})
		if err != nil {
			return false, unlessGone(err)
		}
		modes := live.Spec.AccessModes
		if !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany) {
			return true, nil
		}
	}
	return false, nil
}

// earlierPeerReturns reports whether a peer that lost one of the workload's pods will have room for it again.
// Only drains that began earlier count, so that two never wait for each other.
func (d drainPass) earlierPeerReturns(ctx context.Context, workload kubeobj.Ref) (bool, error) {
	for _, peer := range d.peers {
		if theirs := d.records[peer]; theirs.Order >= d.records[d.node].Order || theirs.readyBefore(workload) == 0 {
			continue
		}
		node, err := d.typed.CoreV1().Nodes().Get(ctx, peer, metav1.GetOptions{})
		if unlessGone(err) != nil {
			return false, err
		}
		if err == nil && (kubeobj.Cordoned(node) || !node.Spec.Unschedulable) {
			return true, nil
		}
	}
	return false, nil
}
