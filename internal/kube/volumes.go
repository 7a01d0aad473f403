package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"slipway/internal/kubeobj"
)

// LocalClaims returns, for each of the nodes, the claims that lose their data with it. A node need not have a Node.
func (c *Client) LocalClaims(ctx context.Context, names ...string) (map[string][]kubeobj.LocalClaim, error) {
	p, err := c.placement(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if p.nodes[name] == nil {
			p.nodes[name] = &kubeobj.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
		}
	}
	found := map[string][]kubeobj.LocalClaim{}
	workloads := c.newPodIndex()
	for claim, volume := range p.volumes {
		candidates := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !mayBeOn(volume, p.nodes[name]) })
		if len(candidates) == 0 {
			continue
		}
		holders, sure, err := p.holders(ctx, claim, workloads)
		if err != nil {
			return nil, err
		}
		for _, name := range candidates {
			if slices.Contains(holders, name) {
				found[name] = append(found[name], kubeobj.LocalClaim{Ref: claim, Volume: volume.Name, Unsure: !sure})
			}
		}
	}
	for _, claims := range found {
		slices.SortFunc(claims, func(a, b kubeobj.LocalClaim) int { return cmp.Compare(a.String(), b.String()) })
	}
	return found, nil
}

// mayBeOn reports whether the volume is of a kind that lives on a node's disk, and could be on this Node's.
// A CSI volume counts only if its affinity names the node: one that is tied to a zone outlasts every node there.
func mayBeOn(volume *corev1.PersistentVolume, node *kubeobj.Node) bool {
	onDisk := volume.Spec.Local != nil || volume.Spec.HostPath != nil || affinityNames(volume, node)
	return onDisk && reachableFrom(volume, node)
}

func affinityNames(volume *corev1.PersistentVolume, node *kubeobj.Node) bool {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil {
		return false
	}
	alone := func(r corev1.NodeSelectorRequirement) bool {
		return r.Operator == corev1.NodeSelectorOpIn && slices.Equal(r.Values, []string{node.Name})
	}
	// Terms are alternatives, so each must name it.
	return !slices.ContainsFunc(affinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, alone) && !slices.ContainsFunc(term.MatchFields, alone)
	})
}

// holders returns the nodes that have the claim's data. Where the affinity admits several, those are the ones
// whose pods use the claim, or else the one that it was provisioned for. Failing both, it may be any of them.
func (p *placement) holders(ctx context.Context, claim kubeobj.Ref, workloads *podIndex) (names []string, sure bool, _ error) {
	for name, node := range p.nodes {
		if mayBeOn(p.volumes[claim], node) {
			names = append(names, name)
		}
	}
	if len(names) == 1 {
		return names, true, nil
	}
	pods, err := workloads.podsIn(ctx, claim.Namespace)
	if err != nil {
		return nil, false, err
	}
	var users []string
	for i := range pods {
		if pod := &pods[i]; pod.Spec.NodeName != "" && slices.Contains(claimsOf(pod), claim) {
			users = append(users, pod.Spec.NodeName)
		}
	}
	live, err := workloads.typed.CoreV1().PersistentVolumeClaims(claim.Namespace).Get(ctx, claim.Name, metav1.GetOptions{})
	if unlessGone(err) != nil {
		return nil, false, fmt.Errorf("reading %s: %w", claim.Title(), err)
	}
	if err == nil && live.Annotations[selectedNode] != "" {
		users = append(users, live.Annotations[selectedNode])
	}
	if len(users) == 0 {
		return names, false, nil
	}
	return users, true, nil
}

// selectedNode is the scheduler's note, on a claim, of the node that its volume is to be made for.
const selectedNode = "volume.kubernetes.io/selected-node"

// localVolumesOf names the pod's volumes that have their data on its node.
func (p *placement) localVolumesOf(pod *corev1.Pod) []string {
	var names []string
	for _, claim := range claimsOf(pod) {
		volume := p.volumes[claim]
		node := p.nodes[pod.Spec.NodeName]
		if volume != nil && node != nil && mayBeOn(volume, node) {
			names = append(names, volume.Name)
		}
	}
	return names
}

// lacksVolume reports whether one of the pods cannot start for want of one of the volumes: no Node reaches it, or it does not mount.
func (c *Client) lacksVolume(ctx context.Context, pods []*corev1.Pod, volumes []string) (bool, error) {
	if len(volumes) == 0 {
		return false, nil
	}
	p, err := c.placement(ctx)
	if err != nil {
		return false, err
	}
	for _, pod := range pods {
		for _, claim := range claimsOf(pod) {
			volume := p.volumes[claim]
			if volume == nil || !slices.Contains(volumes, volume.Name) || pod.Status.Phase != corev1.PodPending {
				continue
			}
			reaches := func(node *kubeobj.Node) bool { return reachableFrom(volume, node) }
			if !slices.ContainsFunc(slices.Collect(maps.Values(p.nodes)), reaches) {
				return true, nil
			}
			if failed, err := c.failedToMount(ctx, pod, volume.Name); failed || err != nil {
				return failed, err
			}
		}
	}
	return false, nil
}

func (c *Client) failedToMount(ctx context.Context, pod *corev1.Pod, volume string) (bool, error) {
	about := fields.OneTermEqualSelector("involvedObject.uid", string(pod.UID)).String()
	events, err := c.typed.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: about})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(events.Items, func(event corev1.Event) bool {
		return event.Reason == "FailedMount" && strings.Contains(event.Message, fmt.Sprintf("for volume %q", volume))
	}), nil
}
