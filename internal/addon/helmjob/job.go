package helmjob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"slipway/internal/addon"
	"slipway/internal/addon/helm"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/wait"
)

const (
	// The Job tries a thousand times, so it counts as failed after this many.
	upgradeAttempts = 3
	// installAttempts is higher, because a first install fails until the chart with its CRDs is in.
	installAttempts = 7
	logLines        = 20
)

var errNoChart = errors.New("the cluster has no such chart")

func (c *Chart) jobRef() kubeobj.Ref {
	return kubeobj.Ref{Group: "batch", Kind: "Job", Namespace: namespace, Name: "helm-install-" + c.Name}
}

// handedOver reports whether the controller has put the values in the Secret that the Job reads.
func (c *Chart) handedOver(ctx context.Context, api *kube.Client, values string) (bool, error) {
	secret, _, err := read[corev1.Secret](ctx, api, kubeobj.Ref{Kind: "Secret", Namespace: namespace, Name: "chart-values-" + c.Name})
	// The key's name differs from release to release.
	return slices.ContainsFunc(slices.Collect(maps.Values(secret.Data)), func(held []byte) bool { return string(held) == values }), err
}

func (c *Chart) noteOutdatedJob(ctx context.Context, api *kube.Client, values string) error {
	job, _, err := read[batchv1.Job](ctx, api, c.jobRef())
	if err != nil {
		return err
	}
	current, err := c.handedOver(ctx, api, values)
	c.outdated = ""
	if !current {
		c.outdated = job.UID
	}
	return err
}

// progress is how far the Job for the present values has got.
type progress struct {
	job     *batchv1.Job
	policy  string
	release addon.Release
	// pod is the one that has failed most often, and failures how often.
	pod         *corev1.Pod
	failures    int32
	unscheduled bool
}

func (p progress) has(condition batchv1.JobConditionType) bool {
	return slices.ContainsFunc(p.job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}

type chartBody struct {
	Spec struct {
		TargetNamespace string `json:"targetNamespace"`
	} `json:"spec"`
}

// progress returns an error until there is such a Job.
func (c *Chart) progress(ctx context.Context, api *kube.Client) (p progress, _ error) {
	config, configured, configErr := read[configBody](ctx, api, c.ref("HelmChartConfig"))
	chart, deployed, chartErr := read[chartBody](ctx, api, c.ref("HelmChart"))
	// The values are read before the Job, since the controller writes them first.
	current, valuesErr := c.handedOver(ctx, api, config.Spec.ValuesContent)
	job, made, jobErr := read[batchv1.Job](ctx, api, c.jobRef())
	switch err := errors.Join(configErr, chartErr, valuesErr, jobErr); {
	case err != nil:
		return p, err
	case !configured:
		return p, errors.New(c.ref("HelmChartConfig").Title() + " is missing")
	case !deployed:
		return p, errNoChart
	case !current, !made, job.UID == c.outdated, policyOf(job) != config.Spec.FailurePolicy:
		return p, errors.New("helm-controller has not made " + c.jobRef().Title() + " for these values yet")
	}
	p = progress{job: &job, policy: config.Spec.FailurePolicy}
	p.release = addon.Release{Namespace: cmp.Or(chart.Spec.TargetNamespace, namespace), Name: c.Name}
	if p.has(batchv1.JobComplete) {
		return p, nil
	}
	pods, err := api.PodsOf(ctx, &job)
	for _, pod := range pods {
		p.unscheduled = p.unscheduled || unschedulable(pod)
		if failures := failuresOf(pod); failures > p.failures {
			p.pod = &pod
			p.failures = failures
		}
	}
	return p, err
}

func policyOf(job batchv1.Job) string {
	for _, container := range job.Spec.Template.Spec.Containers {
		for _, variable := range container.Env {
			if variable.Name == "FAILURE_POLICY" {
				return variable.Value
			}
		}
	}
	return ""
}

func unschedulable(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
}

// failuresOf is 0 while an attempt runs, since that one may succeed.
func failuresOf(pod corev1.Pod) int32 {
	for _, status := range pod.Status.ContainerStatuses {
		ended := status.State.Terminated
		if status.State.Waiting != nil {
			ended = status.LastTerminationState.Terminated
		}
		if ended != nil && ended.ExitCode != 0 {
			return status.RestartCount + 1
		}
	}
	return 0
}

// Health implements addon.Watcher.
func (c *Chart) Health(ctx context.Context, api *kube.Client) (string, error) {
	p, err := c.progress(ctx, api)
	switch {
	case errors.Is(err, errNoChart) && !c.Required:
		return err.Error(), nil
	case err != nil:
		return "", err
	case p.has(batchv1.JobComplete):
		return "", nil
	case p.failures > 0 || p.has(batchv1.JobFailed):
		return "", fmt.Errorf("%s is failing; kubectl -n %s logs job/%s says why", c.jobRef().Title(), namespace, p.job.Name)
	}
	return "", errors.New(c.jobRef().Title() + " has not finished")
}

// Await implements addon.Watcher.
func (c *Chart) Await(ctx context.Context, api *kube.Client, tell func(string)) (bool, error) {
	done := true
	resumed := false
	err := wait.Until(ctx, "the values of "+c.Name+" to be applied", addon.HealthLimit, func(ctx context.Context) error {
		p, err := c.progress(ctx, api)
		switch {
		case errors.Is(err, errNoChart) && !c.Required:
			tell("The values of " + c.Name + " have no effect, because " + err.Error() + ".")
			return nil
		case err != nil:
			return err
		case p.has(batchv1.JobComplete):
			return nil
		case p.unscheduled && c.MayLackNetwork:
			tell("The values of " + c.Name + " will be applied once the cluster has a pod network.")
			done = false
			return nil
		case p.failures == 0 && !p.has(batchv1.JobFailed):
			return errors.New(c.jobRef().Title() + " has not finished")
		}
		outcome, err := helm.OutcomeOf(ctx, api, p.release)
		if err != nil {
			return err
		}
		if p.policy == abort && outcome.Failure != "" && !resumed {
			err := c.resume(ctx, api, p)
			resumed = err == nil
			return cmp.Or(err, errors.New(outcome.Failure))
		}
		return c.failure(ctx, api, p, outcome)
	})
	return done && err == nil, err
}

// resume has the controller try once more. Under abort it never touches a failed release again, whatever the values.
func (c *Chart) resume(ctx context.Context, api *kube.Client, p progress) error {
	if err := helm.ForgetFailures(ctx, api, p.release); err != nil {
		return err
	}
	job := kubeobj.Build("v1", c.jobRef(), nil)
	job.SetUID(p.job.UID)
	if err := api.Delete(ctx, job); err != nil {
		return err
	}
	c.outdated = p.job.UID
	return nil
}

// failure describes a Job that has failed at least once. It is permanent once the Job has had its attempts.
func (c *Chart) failure(ctx context.Context, api *kube.Client, p progress, outcome helm.Outcome) error {
	text := c.jobRef().Title() + " has failed"
	if outcome.Failure != "" {
		text += "; " + outcome.Failure
	}
	attempts := int32(installAttempts)
	if outcome.Installed {
		attempts = upgradeAttempts
	}
	if p.failures < attempts && !p.has(batchv1.JobFailed) {
		return errors.New(text)
	}
	if p.pod != nil {
		text += "\nits log ends:\n" + api.LogTail(ctx, p.pod, logLines)
	}
	return wait.Permanent(fail.Failed.Errorf("%s", text).Then("correct the values of %s in the file, then apply again", c.Name))
}
