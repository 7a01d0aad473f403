package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"slipway/internal/kubeobj"
)

// placement holds the Nodes and bound volumes, which together decide where a pod can run.
type placement struct {
	nodes map[string]*kubeobj.Node
	// volumes are keyed by their claims.
	volumes map[kubeobj.Ref]*corev1.PersistentVolume
}

func claimRef(namespace, name string) kubeobj.Ref {
	return kubeobj.Ref{Kind: "PersistentVolumeClaim", Namespace: namespace, Name: name}
}

func (c *Client) placement(ctx context.Context) (*placement, error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	list, err := c.typed.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing volumes: %w", err)
	}
	p := &placement{nodes: nodes, volumes: map[kubeobj.Ref]*corev1.PersistentVolume{}}
	for i := range list.Items {
		if volume := &list.Items[i]; bound(volume) {
			p.volumes[claimRef(volume.Spec.ClaimRef.Namespace, volume.Spec.ClaimRef.Name)] = volume
		}
	}
	return p, nil
}

// bound reports whether the volume is bound to a claim.
// It goes by the claim's UID too, since the phase follows only once the controller manager has seen the volume.
func bound(volume *corev1.PersistentVolume) bool {
	claim := volume.Spec.ClaimRef
	phase := volume.Status.Phase
	return claim != nil && (phase == corev1.VolumeBound || phase == corev1.VolumePending && claim.UID != "")
}

// claimsOf lists the claims that the pod names. Ephemeral ones go with the pod, and are left out.
func claimsOf(pod *corev1.Pod) []kubeobj.Ref {
	var claims []kubeobj.Ref
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			claims = append(claims, claimRef(pod.Namespace, source.ClaimName))
		}
	}
	return claims
}

// reachableFrom reports whether the volume's node affinity, if it has one, admits the Node.
func reachableFrom(volume *corev1.PersistentVolume, node *kubeobj.Node) bool {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil {
		return true
	}
	matches, _ := scheduling.MatchNodeSelectorTerms(node, affinity.Required)
	return matches
}

// whyImmovable says why no other Node could take a replacement for the pod, however much room it had. It is "" if one could.
func (p *placement) whyImmovable(pod *corev1.Pod) string {
	if namesItsNode(pod) {
		return "its spec names the node"
	}
	var others []*kubeobj.Node
	for name, node := range p.nodes {
		if name != pod.Spec.NodeName && tolerates(pod, node) {
			others = append(others, node)
		}
	}
	if len(others) == 0 {
		return "no other node takes it"
	}
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	others = slices.DeleteFunc(others, func(node *kubeobj.Node) bool {
		matches, _ := affinity.Match(node)
		return !matches
	})
	if len(others) == 0 {
		return "its node selector or affinity matches no other node that takes it"
	}
	for _, claim := range claimsOf(pod) {
		if volume := p.volumes[claim]; volume != nil {
			others = slices.DeleteFunc(others, func(node *kubeobj.Node) bool { return !reachableFrom(volume, node) })
		}
		if len(others) == 0 {
			return "no other node can reach the volume of " + claim.String()
		}
	}
	return ""
}

// tolerates reports whether the pod tolerates the Node's taints.
// It ignores the taints that Kubernetes sets for a cordon or a condition, since those come and go.
func tolerates(pod *corev1.Pod, node *kubeobj.Node) bool {
	repels := func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.Contains(passingTaints, taint.Key)
	}
	_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, repels, true)
	return !repelled
}

var passingTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable, corev1.TaintNodeNetworkUnavailable,
	corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure, kubeobj.UninitializedTaint,
}

// namesItsNode reports whether the pod was made with spec.nodeName set. A scheduler's binding leaves no managed field.
func namesItsNode(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		var fields struct {
			Spec struct {
				NodeName *struct{} `json:"f:nodeName"`
			} `json:"f:spec"`
		}
		return entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec.NodeName != nil
	})
}

// Immovable describes each pod that a drain of the Node would evict, and that no other Node could take.
func (c *Client) Immovable(ctx context.Context, name string) ([]string, error) {
	p, err := c.placement(ctx)
	if err != nil || p.nodes[name] == nil {
		return nil, err
	}
	pods, err := c.evictable(ctx, p.nodes[name])
	var found []string
	for _, pod := range pods {
		if why := p.whyImmovable(pod); why != "" && pod.DeletionTimestamp == nil {
			found = append(found, fmt.Sprintf("pod %s/%s cannot move from %s: %s", pod.Namespace, pod.Name, name, why))
		}
	}
	return found, err
}
