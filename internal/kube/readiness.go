package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/kubeobj"
	"slipway/internal/wait"
)

// Condition is one entry of an object's status.conditions.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Conditions is an object's status.conditions.
type Conditions []Condition

// Find returns the zero Condition if there is none of that type.
func (all Conditions) Find(kind string) Condition {
	if i := slices.IndexFunc(all, func(c Condition) bool { return c.Type == kind }); i >= 0 {
		return all[i]
	}
	return Condition{}
}

// True reports whether the condition holds.
func (c Condition) True() bool { return c.Status == "True" }

// vitals are the fields that say more than kstatus does.
type vitals struct {
	Status struct {
		Phase      string     `json:"phase"`
		Created    bool       `json:"created"`
		Conditions Conditions `json:"conditions"`
	} `json:"status"`
}

// ObjectReady returns nil once the object has become what it describes, and a permanent error if it never will.
func (c *Client) ObjectReady(ctx context.Context, ref kubeobj.Ref) error {
	live, err := c.Get(ctx, ref)
	switch {
	case err != nil:
		return err
	case live == nil && ref.Is("Job.batch"):
		return nil // its time to live has passed
	case live == nil:
		return errors.New(ref.Title() + " is missing")
	}
	trouble, lasting := judge(live)
	if trouble == "" {
		return nil
	}
	if ref.Is("DaemonSet.apps") {
		if runs, _ := c.runsDespiteDeadNodes(ctx, ref.Namespace, ref.Name); runs {
			return nil
		}
	}
	err = errors.New(ref.Title() + ": " + trouble + c.podTrouble(ctx, live))
	if lasting {
		return wait.Permanent(err)
	}
	return err
}

func judge(live kubeobj.Object) (trouble string, lasting bool) {
	result, err := status.Compute(live)
	if err != nil {
		// Nothing can be said of a custom kind whose status has a shape of its own.
		return "", false
	}
	// Likewise, a field of another type counts as absent.
	v, _ := kubeobj.As[vitals](live)
	switch ref := kubeobj.RefOf(live); {
	case result.Status == status.FailedStatus:
		// Pods recover from a crash or from a missing image.
		return result.Message, ref.Rank() != kubeobj.Workloads || ref.Is("Job.batch")
	case ref.Is("PersistentVolumeClaim") && v.Status.Phase == "Pending":
		// Most volumes are made only once a pod needs them.
	case result.Status != status.CurrentStatus:
		return result.Message, false
	case ref.Is("Job.batch") && !v.Status.Conditions.Find("Complete").True():
		return "it has not finished", false
	case ref.Is("APIService.apiregistration.k8s.io") && !v.Status.Conditions.Find("Available").True():
		return "it is not available: " + v.Status.Conditions.Find("Available").Message, false
	case ref.Is(kubeobj.ConstraintTemplate) && !v.Status.Created:
		return "Gatekeeper has not made its kind", false
	}
	return "", false
}

// podTrouble describes the first of a workload's pods that is not Ready.
func (c *Client) podTrouble(ctx context.Context, live kubeobj.Object) string {
	workload, err := kubeobj.As[struct {
		Spec struct {
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}](live)
	if err != nil || workload.Spec.Selector == nil || kubeobj.RefOf(live).Rank() != kubeobj.Workloads {
		return ""
	}
	if unready, _ := c.unreadyPods(ctx, live.GetNamespace(), workload.Spec.Selector); len(unready) > 0 {
		return "; " + unready[0]
	}
	return ""
}

// Finished returns nil once a chart's hook is done: a Job or a Pod must have run to its end, and anything else need only exist.
func (c *Client) Finished(ctx context.Context, ref kubeobj.Ref) error {
	if ref.Is("Job.batch") {
		return c.ObjectReady(ctx, ref)
	}
	live, err := c.Get(ctx, ref)
	if live == nil || !ref.Is("Pod") {
		return err
	}
	switch v, _ := kubeobj.As[vitals](live); v.Status.Phase {
	case "Succeeded":
		return nil
	case "Failed":
		return wait.Permanent(errors.New(ref.Title() + " has failed"))
	}
	return errors.New(ref.Title() + " has not finished")
}

// Gone returns nil once the object no longer exists, and otherwise what holds it back.
func (c *Client) Gone(ctx context.Context, ref kubeobj.Ref) error {
	live, err := c.Get(ctx, ref)
	if live == nil {
		return err
	}
	return Lingering(live)
}

// Lingering says why an object that was deleted is still there.
func Lingering(live kubeobj.Object) error {
	text := kubeobj.Title(live) + " is still there"
	if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
		text += ", with the finalizers " + strings.Join(finalizers, ", ")
	}
	v, _ := kubeobj.As[vitals](live)
	for _, kind := range []string{"NamespaceDeletionDiscoveryFailure", "NamespaceFinalizersRemaining", "Terminating"} {
		if condition := v.Status.Conditions.Find(kind); condition.True() {
			return fmt.Errorf("%s: %s", text, condition.Message)
		}
	}
	return errors.New(text)
}
