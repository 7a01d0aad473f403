package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/kube"
	"slipway/internal/kubeobj"
)

// These follow kube.Client, for a cluster whose one workload has no disruption budget and no volume.

const ownCordon = "slipway/cordoned"

// SetDrainObstacles says what the API reports of drains from now on. The drains themselves ignore it.
func (w *World) SetDrainObstacles(obstacles ...kubeobj.DrainObstacle) {
	w.latestEtcd().Data.DrainObstacles = obstacles
}

func (c apiClient) DrainObstacles(ctx context.Context, names ...string) (found []kubeobj.DrainObstacle, _ error) {
	err := c.read(ctx, "drain obstacles", func(r request) error {
		for _, obstacle := range r.DrainObstacles {
			if slices.ContainsFunc(obstacle.Nodes, func(node string) bool { return slices.Contains(names, node) }) {
				found = append(found, obstacle)
			}
		}
		return nil
	})
	return found, err
}

func (c apiClient) Immovable(ctx context.Context, _ string) ([]string, error) {
	return nil, c.Ready(ctx)
}

func (c apiClient) LocalClaims(ctx context.Context, _ ...string) (map[string][]kubeobj.LocalClaim, error) {
	return nil, c.Ready(ctx)
}

// Drain leaves a Node that is not Ready alone.
func (c apiClient) Drain(ctx context.Context, name string, _ ...string) error {
	var untouched bool
	err := c.read(ctx, "pods", func(r request) error {
		node := r.Nodes[name]
		if !isReady(node) {
			return nil
		}
		pods := r.podsOn(name)
		untouched = !node.Spec.Unschedulable || slices.ContainsFunc(pods, func(p *pod) bool { return p.StopsAt.IsZero() })
		return stillRunning(pods)
	})
	if !untouched {
		return err
	}
	return c.write(ctx, "drain "+name, func(r request) error {
		r.cordon(name)
		pods := r.podsOn(name)
		if _, begun := r.Drains[name]; !begun && len(pods) > 0 {
			r.Drains[name] = r.readyPods(r.world.now)
		}
		for _, p := range pods {
			p.StopsAt = r.world.soon(500*time.Millisecond, 3*time.Second, name)
		}
		return stillRunning(pods)
	})
}

func stillRunning(pods []*pod) error {
	if len(pods) > 0 {
		return fmt.Errorf("%d pods are stopping", len(pods))
	}
	return nil
}

func (r request) cordon(name string) {
	if node := r.Nodes[name]; node != nil && !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, ownCordon, "true")
		r.world.noteCordon(name)
	}
}

func (c apiClient) Uncordon(ctx context.Context, name string) error {
	return c.editNode(ctx, "uncordon", name, func(node *kubeobj.Node) {
		if kubeobj.Cordoned(node) {
			delete(node.Annotations, ownCordon)
			node.Spec.Unschedulable = false
		}
	})
}

func (c apiClient) Drained(ctx context.Context) (names []string, _ error) {
	err := c.read(ctx, "drains", func(r request) error {
		names = slices.Sorted(maps.Keys(r.Drains))
		return nil
	})
	return names, err
}

// recovered excuses the pods that find no room, unless the drained node takes pods again.
func (r request) recovered(name string, outlook kube.Outlook) error {
	ready, before := r.readyPods(r.world.now), r.Drains[name]
	if ready >= before || outlook != kube.InService && r.emptiestNode() == "" {
		return nil
	}
	return fmt.Errorf("the workload, evicted from %s, has %d of %d pods ready", name, ready, before)
}

func (c apiClient) EvictedReady(ctx context.Context, name string, outlook kube.Outlook) error {
	return c.read(ctx, "workload", func(r request) error { return r.recovered(name, outlook) })
}

func (c apiClient) FinishDrains(ctx context.Context, chosen func(node string) bool) error {
	names, err := c.Drained(ctx)
	problems := []error{err}
	for _, name := range names {
		if chosen(name) {
			problems = append(problems, c.finishDrain(ctx, name))
		}
	}
	return errors.Join(problems...)
}

func (c apiClient) finishDrain(ctx context.Context, name string) error {
	var over bool
	err := c.read(ctx, "workload", func(r request) error {
		node := r.Nodes[name]
		over = node != nil && !kubeobj.Cordoned(node)
		if node == nil || node.Spec.Unschedulable {
			return r.recovered(name, kube.StaysOut)
		}
		return r.recovered(name, kube.InService)
	})
	if err != nil || !over {
		return err
	}
	return c.ForgetDrain(ctx, name)
}

func (c apiClient) MayDrain(ctx context.Context, name string, peers []string) error {
	var goesOn bool
	var outTogether []string
	err := c.read(ctx, "drains", func(r request) error {
		isOut := func(name string) bool { return r.Nodes[name] != nil && r.Nodes[name].Spec.Unschedulable }
		_, begun := r.Drains[name]
		goesOn = len(r.Drains) == 0 || !isReady(r.Nodes[name]) || begun && isOut(name)
		outTogether = slices.DeleteFunc(slices.Clone(peers), func(peer string) bool { return !isOut(peer) })
		return nil
	})
	if err != nil || goesOn {
		return err
	}
	return c.FinishDrains(ctx, func(other string) bool { return !slices.Contains(outTogether, other) })
}

func (c apiClient) ForgetDrain(ctx context.Context, name string) error {
	return c.write(ctx, "forget the drain of "+name, func(r request) error {
		delete(r.Drains, name)
		return nil
	})
}

// NoteReplaced has no effect, since it concerns only pods with volumes.
func (c apiClient) NoteReplaced(ctx context.Context, name string) error {
	return c.write(ctx, "note the replacement of "+name, func(request) error { return nil })
}
