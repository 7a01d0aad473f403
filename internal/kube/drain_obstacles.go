package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"slipway/internal/kubeobj"
	"slipway/internal/wait"
)

// DrainObstacles returns what would hold up drains of the Nodes if they began now. It changes nothing.
func (c *Client) DrainObstacles(ctx context.Context, names ...string) ([]kubeobj.DrainObstacle, error) {
	pods, err := c.podsToDrain(ctx, names)
	if err != nil {
		return nil, err
	}
	budgets, err := c.typed.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var all []kubeobj.DrainObstacle
	index := c.newPodIndex()
	for _, pod := range pods {
		found, err := index.obstaclesTo(ctx, pod, budgets.Items)
		if err != nil {
			return nil, err
		}
		for _, obstacle := range found {
			all = mergeObstacle(all, obstacle, pod.Spec.NodeName)
		}
	}
	return all, nil
}

// podsToDrain leaves out a Node that is gone or not Ready, as Drain does.
func (c *Client) podsToDrain(ctx context.Context, names []string) ([]*corev1.Pod, error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	pods := make([][]*corev1.Pod, len(names))
	failures := wait.Each(names, func(i int, name string) (err error) {
		if kubeobj.NodeReady(nodes[name]) == nil {
			pods[i], err = c.podsToEvict(ctx, nodes[name])
		}
		return err
	})
	return slices.Concat(pods...), errors.Join(failures...)
}

// mergeObstacle names a budget once, however many pods it holds back.
func mergeObstacle(all []kubeobj.DrainObstacle, obstacle kubeobj.DrainObstacle, node string) []kubeobj.DrainObstacle {
	i := slices.IndexFunc(all, func(other kubeobj.DrainObstacle) bool { return other.Cause == obstacle.Cause })
	if i < 0 {
		obstacle.Nodes = []string{node}
		return append(all, obstacle)
	}
	if !slices.Contains(all[i].Nodes, node) {
		all[i].Nodes = append(all[i].Nodes, node)
	}
	return all
}

// obstaclesTo follows the rules of the API server's evictions.
func (v *podIndex) obstaclesTo(
	ctx context.Context, pod *corev1.Pod, all []policyv1.PodDisruptionBudget,
) (found []kubeobj.DrainObstacle, _ error) {
	switch {
	case unmanaged(pod):
		return []kubeobj.DrainObstacle{unmanagedObstacle(pod)}, nil
	case pod.DeletionTimestamp != nil && len(pod.Finalizers) > 0:
		return []kubeobj.DrainObstacle{finalizerObstacle(pod)}, nil
	case pod.DeletionTimestamp != nil, pod.Status.Phase == corev1.PodPending:
		// No budget protects it.
		return nil, nil
	}
	workload, err := v.workloadOf(ctx, pod)
	if err != nil {
		return nil, err
	}
	budgets := slices.DeleteFunc(slices.Clone(all), func(b policyv1.PodDisruptionBudget) bool { return !covers(&b, pod) })
	if len(budgets) > 1 {
		found = append(found, overlapObstacle(pod, workload, budgets))
	}
	for i := range budgets {
		budget := &budgets[i]
		if allowsEviction(budget, pod) {
			continue
		}
		never, err := v.neverAllows(ctx, budget, workload)
		if err != nil {
			return nil, err
		}
		found = append(found, budgetObstacle(budget, never))
	}
	return found, nil
}

func covers(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && budget.Namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels))
}

func allowsEviction(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	status := budget.Status
	if status.DisruptionsAllowed > 0 {
		return true
	}
	policy := budget.Spec.UnhealthyPodEvictionPolicy
	alwaysAllows := policy != nil && *policy == policyv1.AlwaysAllow
	isMet := status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
	return !isReady(pod) && (alwaysAllows || isMet)
}

// neverAllows reports whether the budget refuses evictions even with all of its pods healthy, and nothing will change that.
// An operator may, as one does that moves a database's primary off a cordoned node. Its signs are an owner of the budget,
// a controller that is not Kubernetes' own, or a budget for only some of a workload's pods.
func (v *podIndex) neverAllows(ctx context.Context, budget *policyv1.PodDisruptionBudget, workload kubeobj.Ref) (bool, error) {
	status := budget.Status
	isCurrent := status.ObservedGeneration >= budget.Generation && status.ExpectedPods > 0
	isBuiltIn := workload.Is("Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps", "ReplicationController")
	if !isCurrent || status.DesiredHealthy < status.ExpectedPods || !isBuiltIn || len(budget.OwnerReferences) > 0 {
		return false, nil
	}
	now, err := v.replicasOf(ctx, workload)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(slices.Concat(now.ready, now.unready), func(pod *corev1.Pod) bool { return !covers(budget, pod) }) {
		return false, nil
	}
	// More pods may be on their way.
	wanted, err := v.wantedReplicas(ctx, workload)
	return int64(wanted) <= int64(status.DesiredHealthy), err
}

func unmanagedObstacle(pod *corev1.Pod) kubeobj.DrainObstacle {
	obstacle := kubeobj.DrainObstacle{
		Cause:   fmt.Sprintf("pod %s/%s has no controller that would replace it", pod.Namespace, pod.Name),
		Remedy:  fmt.Sprintf("kubectl -n %s delete pod %s", pod.Namespace, pod.Name),
		Certain: pod.Spec.ActiveDeadlineSeconds == nil,
	}
	if pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
		obstacle.Remedy = "let it finish, or run " + obstacle.Remedy
	}
	return obstacle
}

func finalizerObstacle(pod *corev1.Pod) kubeobj.DrainObstacle {
	const text = "pod %s/%s is stopping, and waits for the finalizers %s"
	return kubeobj.DrainObstacle{
		Cause:  fmt.Sprintf(text, pod.Namespace, pod.Name, strings.Join(pod.Finalizers, ", ")),
		Remedy: "see that the controller behind each of them runs",
	}
}

// overlapObstacle is certain, unless the pod has no workload and so runs to completion.
func overlapObstacle(pod *corev1.Pod, workload kubeobj.Ref, budgets []policyv1.PodDisruptionBudget) kubeobj.DrainObstacle {
	var names []string
	for _, budget := range budgets {
		names = append(names, budget.Name)
	}
	hasWorkload := workload != kubeobj.Ref{}
	subject := "pod " + pod.Namespace + "/" + pod.Name
	if hasWorkload {
		subject = workload.Title()
	}
	const text = "%s is under the disruption budgets %s, and Kubernetes evicts no pod that has more than one"
	return kubeobj.DrainObstacle{
		Cause:   fmt.Sprintf(text, subject, strings.Join(names, " and ")),
		Remedy:  fmt.Sprintf("keep one, as with kubectl -n %s delete pdb %s", pod.Namespace, strings.Join(names[1:], " ")),
		Certain: hasWorkload,
	}
}

func budgetObstacle(budget *policyv1.PodDisruptionBudget, never bool) kubeobj.DrainObstacle {
	title, status := "disruption budget "+budget.Namespace+"/"+budget.Name, budget.Status
	if never {
		const allowOne = `{"spec":{"minAvailable":null,"maxUnavailable":1}}`
		return kubeobj.DrainObstacle{
			Cause:   fmt.Sprintf("%s can never allow an eviction: it needs %d healthy pods of %d", title, status.DesiredHealthy, status.ExpectedPods),
			Remedy:  fmt.Sprintf("relax it, as with kubectl -n %s patch pdb %s --type merge -p '%s'", budget.Namespace, budget.Name, allowOne),
			Certain: true,
		}
	}
	why := fmt.Sprintf("it needs %d healthy pods, and has %d", status.DesiredHealthy, status.CurrentHealthy)
	allowed := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition)
	if allowed != nil && allowed.Reason == policyv1.SyncFailedReason {
		why = allowed.Message
	}
	return kubeobj.DrainObstacle{
		Cause:  title + " allows no eviction now: " + why,
		Remedy: "the drain waits for it until updates.drainTimeout",
	}
}
