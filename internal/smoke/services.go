package smoke

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/fail"
	"slipway/internal/kube"
)

// judgeServicesAndDNS returns why pods do not reach Services, and why they do not resolve names. Either may be nil.
// It goes by the first probes, and makes a new Service only if those show nothing wrong with Services.
func (t *test) judgeServicesAndDNS(ctx context.Context, trafficErr error) (serviceErr, dnsErr error) {
	t.forgetDepartedDNSPods(ctx)
	withoutDNS := t.nodesWhere(func(p *pod) bool { return p.dns.failed() || len(p.silentDNSPods()) > 0 })
	if trafficErr != nil {
		serviceErr = followsFrom(trafficErr, "a Service fails whenever its traffic must pass %s", between(t.pairsWhere(isCutOff)))
		if len(withoutDNS) > 0 {
			dnsErr = followsFrom(trafficErr, "pods on %s do not reach every DNS pod", list(withoutDNS))
		}
		return serviceErr, dnsErr
	}

	// Every DNS pod answers these, so what fails is the Service before them.
	withoutRules := t.nodesWhere(func(p *pod) bool { return p.dns.failed() && len(p.dnsPods) > 0 && len(p.silentDNSPods()) == 0 })
	if len(withoutRules) > 0 {
		serviceErr = t.proxyFails(withoutRules, "reach the DNS pods, but not their Service: kube-proxy's rules are gone or out of date")
		return serviceErr, followsFrom(serviceErr, "pods on %s do not reach the DNS Service", list(withoutRules))
	}
	if len(withoutDNS) > 0 {
		dnsErr = t.dnsFails(ctx, withoutDNS)
	}
	return t.tryNewService(ctx, dnsErr)
}

// forgetDepartedDNSPods drops the probes of those that have left the Service meanwhile, as in a rolling update.
func (t *test) forgetDepartedDNSPods(ctx context.Context) {
	current, err := t.namespace.DNSPods(ctx)
	if err != nil {
		return
	}
	for _, p := range t.pods {
		maps.DeleteFunc(p.dnsPods, func(server kube.DNSPod, _ *probe) bool { return !slices.Contains(current, server) })
	}
}

// silentDNSPods returns the nodes of those that did not answer the pod.
func (p *pod) silentDNSPods() []string {
	var nodes []string
	for server, probe := range p.dnsPods {
		if probe.failed() {
			nodes = append(nodes, server.Node)
		}
	}
	return nodes
}

func (t *test) dnsFails(ctx context.Context, withoutDNS []string) error {
	var silent []string
	for _, p := range t.pods {
		silent = append(silent, p.silentDNSPods()...)
	}
	slices.Sort(silent)
	failure := fail.Unhealthy.Errorf("CoreDNS has no ready pod, so pods on %s resolve no names", list(withoutDNS))
	if len(silent) > 0 {
		failure = fail.Unhealthy.Errorf("CoreDNS on %s does not resolve the cluster's names for pods on %s", list(slices.Compact(silent)), list(withoutDNS))
	}
	switch {
	case t.DNSHasDrifted != nil && t.DNSHasDrifted(ctx):
		return failure.Then("run `slipway apply`, since its objects have been changed")
	case len(silent) > 0:
		return failure.Then("run `kubectl -n kube-system delete pods -l k8s-app=kube-dns`, which starts them afresh")
	}
	return failure.Then("see what holds them back with `kubectl -n kube-system describe pods -l k8s-app=kube-dns`")
}

func (t *test) proxyFails(nodes []string, symptom string) error {
	failure := fail.Unhealthy.Errorf("pods on %s %s", list(nodes), symptom)
	if t.Nodes[0].Machine == nil {
		return failure.Then("restart kube-proxy, or what takes its place, on %s", list(nodes))
	}
	return failure.Then("run `slipway ssh %s -- pkill -x kube-proxy`, after which it starts again", nodes[0])
}

// tryNewService shows that kube-proxy follows changes, and so does DNS unless that has failed already.
func (t *test) tryNewService(ctx context.Context, earlierDNSErr error) (serviceErr, dnsErr error) {
	// Each request goes to a pod that is picked at random.
	const requests = 4
	address, name, err := t.namespace.CreateService(ctx)
	if err != nil {
		return refused("Service", err), earlierDNSErr
	}
	err = t.probeFromEach(ctx, newServiceLimit, func(p *pod) []*probe {
		for range requests {
			p.newService = append(p.newService, fetch(address, succeeds))
		}
		if earlierDNSErr == nil {
			p.newName = lookUp(name+"."+t.Domain, "")
			p.newName.want = address
		}
		return append(slices.Clone(p.newService), p.newName)
	})
	if err != nil {
		return fail.Unhealthy.Errorf("%w", err).Then("run `slipway check` again"), earlierDNSErr
	}

	if nodes := t.nodesWhere(func(p *pod) bool { return slices.ContainsFunc(p.newService, (*probe).failed) }); len(nodes) > 0 {
		serviceErr = t.proxyFails(nodes, "do not reach a new Service: kube-proxy does not follow changes")
	}
	if nodes := t.nodesWhere(func(p *pod) bool { return p.newName.failed() }); len(nodes) > 0 {
		return serviceErr, fail.Unhealthy.Errorf("pods on %s cannot resolve a new Service's name: CoreDNS does not follow changes", list(nodes)).
			Then("see why with `kubectl -n kube-system logs -l k8s-app=kube-dns`")
	}
	return serviceErr, earlierDNSErr
}
