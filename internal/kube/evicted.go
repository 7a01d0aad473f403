package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/kubeobj"
)

const (
	// DrainLabel marks the ConfigMaps in kube-system that say what a drain evicted. Its value is the node's name.
	DrainLabel = "slipway/drained"
	drainKey   = "evicted.json"
)

// drainRecord is what one node's drain has evicted. It is saved before the first eviction and deleted once all of that
// is ready again, so a run that is killed in between leaves it for the next. It outlasts the Node, which a replacement deletes.
type drainRecord struct {
	// Order is higher for a drain that began later.
	Order int `json:"order"`
	// Replaced is set once the node has been removed to be made anew, perhaps without its volumes.
	Replaced  bool              `json:"replaced,omitempty"`
	Workloads []evictedWorkload `json:"workloads"`
}

type evictedWorkload struct {
	kubeobj.Ref
	// Ready counts its ready pods, on all nodes, before the drain.
	Ready int `json:"ready"`
	// Immovable is set if it had a pod that no other node could take.
	Immovable bool `json:"immovable,omitempty"`
	// LocalVolumes names its pods' volumes on the node's own disk.
	LocalVolumes []string `json:"localVolumes,omitempty"`
}

// readyBefore returns how many of the workload's pods were ready before the drain, or 0 if it evicted none.
func (r drainRecord) readyBefore(workload kubeobj.Ref) int {
	for _, w := range r.Workloads {
		if w.Ref == workload {
			return w.Ready
		}
	}
	return 0
}

func drainRecordName(node string) string { return "slipway-drained-" + node }

// drainRecords returns every record, by node.
func (c *Client) drainRecords(ctx context.Context) (map[string]drainRecord, error) {
	list, err := c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: DrainLabel})
	if err != nil {
		return nil, fmt.Errorf("listing what drains have evicted: %w", err)
	}
	records := map[string]drainRecord{}
	for _, item := range list.Items {
		var record drainRecord
		if err := json.Unmarshal([]byte(item.Data[drainKey]), &record); err != nil {
			return nil, fmt.Errorf("ConfigMap %s/%s is damaged, so delete it: %w", item.Namespace, item.Name, err)
		}
		records[item.Labels[DrainLabel]] = record
	}
	return records, nil
}

func (c *Client) saveDrainRecord(ctx context.Context, node string, record drainRecord) error {
	content, err := json.Marshal(record)
	if err != nil {
		return err
	}
	object := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: drainRecordName(node), Labels: map[string]string{DrainLabel: node}},
		Data:       map[string]string{drainKey: string(content)},
	}
	configMaps := c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	_, err = configMaps.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager})
	if apierrors.IsAlreadyExists(err) {
		_, err = configMaps.Update(ctx, object, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return fmt.Errorf("saving what the drain evicts: %w", err)
	}
	return nil
}

// recordEvictions adds the workloads of the ready pods to the node's record, and returns every record.
func (c *Client) recordEvictions(ctx context.Context, node string, pods []*corev1.Pod, v *podIndex) (map[string]drainRecord, error) {
	records, err := c.drainRecords(ctx)
	if err != nil {
		return nil, err
	}
	record, begun := records[node]
	var added []kubeobj.Ref
	podsOf := map[kubeobj.Ref][]*corev1.Pod{}
	for _, pod := range pods {
		workload, err := v.workloadOf(ctx, pod)
		if err != nil {
			return nil, err
		}
		podsOf[workload] = append(podsOf[workload], pod)
		if workload != (kubeobj.Ref{}) && serving(pod) && record.readyBefore(workload) == 0 && !slices.Contains(added, workload) {
			added = append(added, workload)
		}
	}
	if len(added) == 0 {
		return records, nil
	}
	where, err := c.placement(ctx)
	if err != nil {
		return nil, err
	}
	for _, workload := range added {
		now, err := v.replicasOf(ctx, workload)
		if err != nil {
			return nil, err
		}
		w := evictedWorkload{Ref: workload, Ready: max(1, len(now.ready))}
		for _, other := range records {
			// Another drain may have some of its pods out already.
			w.Ready = max(w.Ready, other.readyBefore(workload))
		}
		w.Immovable = slices.ContainsFunc(podsOf[workload], func(pod *corev1.Pod) bool { return where.whyImmovable(pod) != "" })
		for _, pod := range podsOf[workload] {
			w.LocalVolumes = append(w.LocalVolumes, where.localVolumesOf(pod)...)
		}
		record.Workloads = append(record.Workloads, w)
	}
	if !begun {
		for _, other := range records {
			record.Order = max(record.Order, other.Order+1)
		}
	}
	records[node] = record
	return records, c.saveDrainRecord(ctx, node, record)
}

// Outlook says what becomes of a drained node, and so which of its workloads can be expected to be ready.
type Outlook int

const (
	// InService is a node that takes pods again. Every workload must be ready.
	InService Outlook = iota
	// StaysOut is a node that is removed, or that its owner keeps cordoned. What can run nowhere else is excused.
	StaysOut
	// ComesBack is a node that is being replaced. What finds no room meanwhile is excused too.
	ComesBack
)

// EvictedReady returns nil once each workload that the node's drain evicted is as ready as it was, and otherwise why not.
func (c *Client) EvictedReady(ctx context.Context, node string, outlook Outlook) error {
	records, err := c.drainRecords(ctx)
	if err != nil {
		return err
	}
	return c.newPodIndex().recovered(ctx, node, records[node], outlook)
}

func (v *podIndex) recovered(ctx context.Context, node string, record drainRecord, outlook Outlook) error {
	var problems []error
	for _, w := range record.Workloads {
		if w.Immovable && outlook != InService {
			continue
		}
		now, err := v.replicasOf(ctx, w.Ref)
		if err != nil {
			return err
		}
		if len(now.ready) >= w.Ready || outlook == ComesBack && now.lackRoom() {
			continue
		}
		if record.Replaced || outlook != InService {
			lost, err := v.lacksVolume(ctx, now.unready, w.LocalVolumes)
			if err != nil {
				return err
			}
			if lost {
				continue
			}
		}
		wanted, err := v.wantedReplicas(ctx, w.Ref)
		if err != nil {
			return err
		}
		if want := min(w.Ready, wanted); len(now.ready) < want {
			problems = append(problems, fmt.Errorf("%s, evicted from %s, has %d of %d pods ready: %s",
				w.Title(), node, len(now.ready), want, v.whyUnready(ctx, now)))
		}
	}
	return errors.Join(problems...)
}

// maxExplained bounds the pods that an error describes for one workload.
const maxExplained = 3

func (c *Client) whyUnready(ctx context.Context, now replicas) string {
	if len(now.unready) == 0 {
		return "its controller has made no other pod"
	}
	var reasons []string
	for _, pod := range now.unready[:min(len(now.unready), maxExplained)] {
		if failure := schedulingFailure(pod); failure != nil {
			reasons = append(reasons, fmt.Sprintf("pod %s cannot be scheduled: %s", pod.Name, failure.Message))
		} else {
			reasons = append(reasons, fmt.Sprint(c.podReady(ctx, pod)))
		}
	}
	return strings.Join(reasons, "; ")
}

// Drained lists the nodes whose evicted workloads have not been seen ready again.
func (c *Client) Drained(ctx context.Context) ([]string, error) {
	records, err := c.drainRecords(ctx)
	return slices.Sorted(maps.Keys(records)), err
}

// FinishDrains is EvictedReady for each chosen node, by the state of its Node. It deletes the record of each drain that
// is over: its workloads are ready, and its Node is there without slipway's cordon.
func (c *Client) FinishDrains(ctx context.Context, chosen func(node string) bool) error {
	records, err := c.drainRecords(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(records, func(node string, _ drainRecord) bool { return !chosen(node) })
	if len(records) == 0 {
		return nil
	}
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	v := c.newPodIndex()
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(records)) {
		node := nodes[name]
		outlook := InService
		switch {
		case node == nil:
			outlook = ComesBack
		case node.Spec.Unschedulable:
			outlook = StaysOut
		}
		err := v.recovered(ctx, name, records[name], outlook)
		if err == nil && node != nil && !kubeobj.Cordoned(node) {
			err = c.ForgetDrain(ctx, name)
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// MayDrain returns nil once the workloads that earlier drains evicted are ready. peers may be out of service together
// with the node. A drain that has begun may go on, and one of a Node that is not Ready evicts nothing.
func (c *Client) MayDrain(ctx context.Context, name string, peers []string) error {
	drained, err := c.Drained(ctx)
	if err != nil || len(drained) == 0 {
		return err
	}
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	out := func(name string) bool { return nodes[name] != nil && nodes[name].Spec.Unschedulable }
	if kubeobj.NodeReady(nodes[name]) != nil || out(name) && slices.Contains(drained, name) {
		return nil
	}
	return c.FinishDrains(ctx, func(other string) bool { return !slices.Contains(peers, other) || !out(other) })
}

// ForgetDrain deletes the node's record, if there is one.
func (c *Client) ForgetDrain(ctx context.Context, node string) error {
	return unlessGone(c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Delete(ctx, drainRecordName(node), metav1.DeleteOptions{}))
}

// NoteReplaced marks the node's record, if there is one. A workload whose volume the new node lacks is then not waited for.
func (c *Client) NoteReplaced(ctx context.Context, node string) error {
	records, err := c.drainRecords(ctx)
	record, found := records[node]
	if err != nil || !found {
		return err
	}
	record.Replaced = true
	return c.saveDrainRecord(ctx, node, record)
}
