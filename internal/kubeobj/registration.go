package kubeobj

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/config"
	"slipway/internal/plan"
)

// These annotations list what slipway set, so that it removes only its own labels and taints.
const (
	ownedLabels = "slipway/labels"
	ownedTaints = "slipway/taints"
	// markedForCloud marks a Node that slipway has tainted, once, for a cloud controller.
	markedForCloud = "slipway/cloud-controller"
)

// UninitializedTaint keeps pods off a Node until a cloud controller has initialized it.
const UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// UnregisteredTaint keeps pods off a Node that a kubelet has made by itself, until slipway registers it.
// So a removed node that comes back takes none.
const UnregisteredTaint = "slipway/unregistered"

// Registration is what slipway maintains on a Node. The Node is made before its kubelet starts,
// so no pod can land on it ahead of its taints.
type Registration struct {
	Name        string
	Labels      map[string]string
	Annotations map[string]string
	Taints      []config.Taint
	PodRange    string
	// ProviderID is set where a cloud controller is to complete the Node.
	ProviderID string
}

// Registered reports whether slipway has ever maintained the Node.
func Registered(node *Node) bool { return metav1.HasAnnotation(node.ObjectMeta, ownedLabels) }

// Changes returns what registering would do to the Node, which is nil if there is none.
func (r Registration) Changes(live *Node) []plan.Change {
	change := plan.Change{Action: plan.Update, Subject: "Node " + r.Name}
	if live == nil {
		change.Action = plan.Create
		live = &Node{}
	}
	before, after := r.describe(live), r.describe(r.Onto(live))
	if before == after {
		return nil
	}
	change.Diff = plan.Diff(before, after)
	return []plan.Change{change}
}

// Onto returns a copy of the Node as registering would leave it.
func (r Registration) Onto(live *Node) *Node {
	node := live.DeepCopy()
	for _, key := range strings.Fields(node.Annotations[ownedLabels]) {
		delete(node.Labels, key)
	}
	for key, value := range r.Labels {
		metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
	}
	for key, value := range r.Annotations {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
	}
	var taints []corev1.Taint
	var owned []string
	for _, t := range r.Taints {
		taints = append(taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
		owned = append(owned, t.Key+":"+t.Effect)
	}
	replaced := append(strings.Fields(node.Annotations[ownedTaints]), owned...)
	node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == UnregisteredTaint || slices.Contains(replaced, t.Key+":"+string(t.Effect))
	}), taints...)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, ownedLabels, strings.Join(slices.Sorted(maps.Keys(r.Labels)), " "))
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, ownedTaints, strings.Join(owned, " "))
	if node.Spec.PodCIDR == "" && r.PodRange != "" {
		node.Spec.PodCIDR = r.PodRange
		node.Spec.PodCIDRs = []string{r.PodRange}
	}
	r.markForCloudController(node)
	return node
}

// markForCloudController sets the provider ID and taints the Node, once, for a cloud controller to initialize.
// A kubelet does that only to a Node that it makes itself.
func (r Registration) markForCloudController(node *Node) {
	switch marked := metav1.HasAnnotation(node.ObjectMeta, markedForCloud); {
	case r.ProviderID != "":
		node.Spec.ProviderID = r.ProviderID
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, markedForCloud, "true")
		if !marked && !Tainted(node, UninitializedTaint) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{
				Key: UninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule,
			})
		}
	case marked:
		delete(node.Annotations, markedForCloud)
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == UninitializedTaint })
	}
}

// describe renders what slipway maintains on the Node, a line each.
func (r Registration) describe(node *Node) string {
	var lines []string
	for key := range r.Annotations {
		if value, ok := node.Annotations[key]; ok {
			lines = append(lines, fmt.Sprintf("annotation %s=%s\n", key, value))
		}
	}
	for _, key := range strings.Fields(node.Annotations[ownedLabels]) {
		if value, ok := node.Labels[key]; ok {
			lines = append(lines, fmt.Sprintf("label %s=%s\n", key, value))
		}
	}
	for _, t := range node.Spec.Taints {
		isOwned := slices.Contains(strings.Fields(node.Annotations[ownedTaints]), t.Key+":"+string(t.Effect))
		if isOwned || t.Key == UnregisteredTaint {
			lines = append(lines, "taint "+t.ToString()+"\n")
		}
	}
	if node.Spec.PodCIDR != "" {
		lines = append(lines, "pods "+node.Spec.PodCIDR+"\n")
	}
	if metav1.HasAnnotation(node.ObjectMeta, markedForCloud) {
		lines = append(lines, "cloud controller's ID "+node.Spec.ProviderID+"\n")
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
