package smoke

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/wait"
)

const (
	// retryLimit is how long something that fails is tried again.
	retryLimit = 8 * time.Second
	// newServiceLimit allows for kube-proxy and DNS to learn of a new Service.
	newServiceLimit = 15 * time.Second
	// startLimit is for a pod's start. One that is starting with no trouble, as in a slow pull, gets pullLimit.
	startLimit = 20 * time.Second
	pullLimit  = 2 * time.Minute
	retryPause = 250 * time.Millisecond
)

// pod is the test's pod on one node, and what it has tried.
type pod struct {
	name, address string
	node          Node
	outside       outside

	// small and large fetch from other pods.
	small, large map[*pod]*probe
	// dns asks the Service that pods are given, and dnsPods each pod behind it.
	dns     *probe
	dnsPods map[kube.DNSPod]*probe
	// outsideDNS and egress are nil where the node itself cannot do the same.
	outsideDNS, egress *probe
	// newService and newName are of the test's own Service.
	newService []*probe
	newName    *probe
}

// retry calls try until it succeeds or the limit has passed, and returns its last error.
// It cuts no attempt short, since one may take longer than the limit over a poor link.
func retry(ctx context.Context, limit time.Duration, try func() error) error {
	deadline := time.Now().Add(wait.Stretched(ctx, limit))
	for {
		err := try()
		if err == nil || time.Now().After(deadline) || wait.Sleep(ctx, retryPause) != nil {
			return err
		}
	}
}

// startPods starts a pod on each node. Meanwhile it learns what each node reaches outside the cluster.
func (t *test) startPods(ctx context.Context) error {
	for i, node := range t.Nodes {
		t.pods = append(t.pods, &pod{name: fmt.Sprintf("slipway-check-%d", i+1), node: node})
	}
	var exploring wait.Group
	exploring.Go(func() error {
		return t.eachPod(func(p *pod) error {
			p.outside = t.explore(ctx, p.node)
			return nil
		})
	})
	err := t.createPods(ctx)
	if err == nil {
		err = t.eachPod(func(p *pod) error { return t.awaitPod(ctx, p) })
	}
	return errors.Join(err, exploring.Wait())
}

func (t *test) createPods(ctx context.Context) error {
	for _, p := range t.pods {
		err := retry(ctx, startLimit, func() error { return t.namespace.CreatePod(ctx, p.name, p.node.Name, t.Image) })
		switch {
		case err == nil:
		case strings.Contains(err.Error(), `serviceaccount "default" not found`):
			return fail.Unhealthy.Errorf("no controller manager is at work: a new namespace gets no service account").
				Then("run `slipway status`, which says what is wrong with it")
		default:
			return refused("pod", err)
		}
	}
	return nil
}

func refused(kind string, err error) error {
	return fail.Unhealthy.Errorf("the API refuses a new %s: %w", kind, err).
		Then("repair what that error names, or have it let in the namespaces with the label slipway/check")
}

func (t *test) awaitPod(ctx context.Context, p *pod) error {
	look := func() (err error) {
		p.address, err = t.namespace.PodAddress(ctx, p.name)
		return err
	}
	err := retry(ctx, startLimit, look)
	if errors.Is(err, kube.ErrStarting) {
		err = retry(ctx, pullLimit, look)
	}
	if err == nil {
		return nil
	}
	failure := fail.Unhealthy.Errorf("no pod starts on %s: %w", p.node.Name, err)
	switch {
	case p.node.NotReady:
		return failure.Then("run `slipway status`, which says why %s is not Ready", p.node.Name)
	case strings.Contains(err.Error(), "ImagePull"):
		return failure.Then("let %s pull %s", p.node.Name, t.Image)
	case p.node.Machine == nil:
		return failure.Then("see the node's conditions with `kubectl describe node %s`", p.node.Name)
	}
	return failure.Then("read the kubelet's log with `slipway ssh %s -- journalctl -n 50 -u %s`", p.node.Name, p.node.KubeletUnit)
}

// reachKubelets reads each pod's log and runs a command in it. Both go from the API server to the kubelet.
func (t *test) reachKubelets(ctx context.Context) (logsErr, execErr error) {
	printsName := func(ask func(pod string) (string, error)) error {
		return t.eachPod(func(p *pod) error {
			err := retry(ctx, retryLimit, func() error {
				out, err := ask(p.name)
				if err == nil && !strings.Contains(out, p.name) {
					return fmt.Errorf("the pod printed %q, and not its name", out)
				}
				return err
			})
			if err == nil {
				return nil
			}
			return fail.Unhealthy.Errorf("the API server gets no answer from the kubelet on %s: %w", p.node.Name, err).
				Then("let TCP 10250 through from the control planes to %s", p.node.Name)
		})
	}
	var reading wait.Group
	reading.Go(func() error {
		return printsName(func(pod string) (string, error) { return t.namespace.Log(ctx, pod) })
	})
	execErr = printsName(func(pod string) (string, error) { return t.namespace.Exec(ctx, pod, "hostname") })
	return reading.Wait(), execErr
}
