package sim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
)

// object is one of a distribution's own.
type object struct {
	JSON string
	// Earlier is what it was before it was last applied, for a rollout to be undone.
	Earlier string
	// RolledOutAt is when a workload's pods are as it says.
	RolledOutAt time.Time
	// Mark is that of its last restart.
	Mark string
	// Stalled is set for a DaemonSet that was changed while a Node was dead, whose pod there uses up maxUnavailable.
	Stalled bool `json:",omitempty"`
}

func (o *object) decode() (kubeobj.Object, error) {
	objects, err := kubeobj.Decode([]byte(o.JSON))
	if err != nil {
		return nil, err
	}
	return objects[0], nil
}

func (r request) object(like kubeobj.Object) *object { return r.Objects[kubeobj.RefOf(like).Title()] }

func (r request) rollOut(o *object) {
	o.RolledOutAt = r.world.soon(time.Second, 4*time.Second)
	o.Stalled = strings.Contains(o.JSON, `"kind":"DaemonSet"`) && r.hasDeadNode()
}

func (r request) hasDeadNode() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r.Nodes)), func(node *kubeobj.Node) bool {
		return len(node.Status.Conditions) > 0 && node.Status.Conditions[0].Status == corev1.ConditionUnknown
	})
}

func (c apiClient) AdvanceRollout(ctx context.Context, ref kubeobj.Ref) error {
	var stalled bool
	err := c.read(ctx, "pods", func(r request) error {
		stalled = r.Objects[ref.Title()] != nil && r.Objects[ref.Title()].Stalled
		return nil
	})
	if !stalled {
		return err
	}
	return c.write(ctx, "delete the old pods of "+ref.Name, func(r request) error {
		r.Objects[ref.Title()].Stalled = false
		return nil
	})
}

func secretName(ref kubeobj.Ref) string { return ref.Namespace + "/" + ref.Name }

func (c apiClient) Get(ctx context.Context, ref kubeobj.Ref) (live kubeobj.Object, _ error) {
	err := c.read(ctx, "get", func(r request) (err error) {
		if o := r.Objects[ref.Title()]; o != nil {
			live, err = o.decode()
		}
		return err
	})
	return live, err
}

func (c apiClient) Names(ctx context.Context, kind kubeobj.Ref) ([]string, error) {
	names := []string{}
	err := c.read(ctx, "list", func(r request) error {
		for _, title := range slices.Sorted(maps.Keys(r.Objects)) {
			if name, matches := strings.CutPrefix(title, kind.Title()+"/"); matches {
				names = append(names, name)
			}
		}
		return nil
	})
	return names, err
}

func (c apiClient) Drift(ctx context.Context, wanted kubeobj.Object) (changes []plan.Change, _ error) {
	encoded, err := wanted.MarshalJSON()
	if err != nil {
		return nil, err
	}
	err = c.read(ctx, "dry run of "+wanted.GetName(), func(r request) error {
		o := r.object(wanted)
		if o != nil && o.JSON == string(encoded) {
			return nil
		}
		if o == nil {
			changes = []plan.Change{kubeobj.Creation(wanted)}
			return nil
		}
		live, err := o.decode()
		changes = kubeobj.Mask{}.Changes(live, wanted)
		return err
	})
	return changes, err
}

func (c apiClient) Apply(ctx context.Context, wanted kubeobj.Object) error {
	encoded, err := wanted.MarshalJSON()
	if err != nil {
		return err
	}
	ref := kubeobj.RefOf(wanted)
	return c.write(ctx, "apply "+ref.Title(), func(r request) error {
		o := cmp.Or(r.object(wanted), &object{})
		r.Objects[ref.Title()] = o
		o.Earlier = o.JSON
		if o.JSON != string(encoded) {
			o.JSON = string(encoded)
			r.rollOut(o)
		}
		if ref.Is("Secret") {
			r.Secrets[secretName(ref)] = r.server.secretKeys[0]
		}
		return nil
	})
}

func (c apiClient) Delete(ctx context.Context, live kubeobj.Object) error {
	ref := kubeobj.RefOf(live)
	return c.write(ctx, "delete "+ref.Title(), func(r request) error {
		delete(r.Objects, ref.Title())
		if ref.Is("Secret") {
			delete(r.Secrets, secretName(ref))
		}
		return nil
	})
}

func isWorkload(o kubeobj.Object) bool {
	return o.GetKind() == "Deployment" || o.GetKind() == "DaemonSet"
}

// workload returns an error for one that does not exist. RKE2 makes those that have its name in theirs.
func (r request) workload(like kubeobj.Object) (*object, error) {
	if o := r.object(like); o != nil {
		return o, nil
	}
	if strings.HasPrefix(like.GetName(), "rke2-") {
		return &object{}, nil
	}
	return nil, fmt.Errorf("%s not found", kubeobj.RefOf(like).Title())
}

func (c apiClient) Restart(ctx context.Context, like kubeobj.Object, mark string) error {
	if !isWorkload(like) {
		return nil
	}
	return c.write(ctx, "restart "+like.GetName(), func(r request) error {
		o, err := r.workload(like)
		if err == nil && o.Mark != mark {
			o.Mark = mark
			r.rollOut(o)
		}
		return err
	})
}

func (c apiClient) Healthy(ctx context.Context, like kubeobj.Object, _ []string) error {
	if !isWorkload(like) {
		return nil
	}
	return c.read(ctx, "health of "+like.GetName(), func(r request) error {
		o, err := r.workload(like)
		if err != nil {
			return err
		}
		if o.Stalled && r.hasDeadNode() {
			return fmt.Errorf("the pods of %s are not all up to date", like.GetName())
		}
		// A DaemonSet's pods are on the host's network, so they need no Ready Node.
		canRun := like.GetKind() == "DaemonSet" || slices.ContainsFunc(slices.Collect(maps.Values(r.Nodes)), isReady)
		if !canRun || r.world.now.Before(o.RolledOutAt) || strings.Contains(o.JSON, BadFlag) {
			return fmt.Errorf("the pods of %s are not available", like.GetName())
		}
		return nil
	})
}

func (c apiClient) PodsReady(ctx context.Context, like kubeobj.Object) error {
	return c.Healthy(ctx, like, nil)
}

func (c apiClient) BeginRollout(ctx context.Context, like kubeobj.Object) (rollout *kube.Rollout, _ error) {
	err := c.read(ctx, "get", func(r request) error {
		if o := r.object(like); o != nil {
			rollout = &kube.Rollout{}
			c.host.rollouts[rollout] = o
		}
		return nil
	})
	return rollout, err
}

func (c apiClient) ReplacesPods(ctx context.Context, rollout *kube.Rollout) (replaces bool, _ error) {
	err := c.read(ctx, "get", func(request) error {
		o := c.host.rollouts[rollout]
		replaces = o.JSON != o.Earlier
		return nil
	})
	return replaces, err
}

func (c apiClient) NewPodsRun(ctx context.Context, rollout *kube.Rollout) error {
	return c.read(ctx, "pods", func(request) error {
		if strings.Contains(c.host.rollouts[rollout].JSON, BadFlag) {
			return fmt.Errorf("a new pod %w: %w", kube.ErrPodExited, errBadFlag)
		}
		return nil
	})
}

func (c apiClient) UndoRollout(ctx context.Context, rollout *kube.Rollout) error {
	return c.write(ctx, "undo the rollout", func(r request) error {
		o := c.host.rollouts[rollout]
		o.JSON = o.Earlier
		r.rollOut(o)
		return nil
	})
}
