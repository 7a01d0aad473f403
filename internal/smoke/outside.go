package smoke

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/wait"
)

const dialLimit = 2 * time.Second

// outside is what a node itself can do beyond the cluster. No more is asked of its pods.
type outside struct {
	// resolves is set if the node's DNS servers know the OutsideName. Behind a proxy they may not.
	resolves bool
	// server is an ADDRESS:PORT that answers the node, or "". refuses is set if its answer is a refusal.
	server  string
	refuses bool
}

// exploreScript takes HOST:PORT arguments. It prints ADDRESS:PORT for each that resolves, and then for each DNS server.
const exploreScript = `for server; do
	timeout 3 getent ahostsv4 "${server%:*}" | awk -v port="${server##*:}" 'NR == 1 { print $1 ":" port }' &
done
wait
cat /run/systemd/resolve/resolv.conf /etc/resolv.conf 2>/dev/null | awk '$1 == "nameserver" { print $2 ":53" }'`

// explore finds what the node itself reaches outside the cluster.
// It tries only what the node uses anyway: the cluster's OutsideServers, and its own DNS servers.
func (t *test) explore(ctx context.Context, n Node) (found outside) {
	if n.Machine == nil {
		return found
	}
	var resolving wait.Group
	if t.OutsideName != "" {
		resolving.Go(func() error {
			return n.Machine.Run(ctx, host.Command("timeout", "3", "getent", "--service", "dns", "ahostsv4", t.OutsideName+"."))
		})
	}
	out, _ := host.Output(ctx, n.Machine, host.Script("outside", exploreScript, t.OutsideServers...))
	servers := t.beyondCluster(out)
	for i, err := range wait.Errors(servers, func(server string) error { return dial(ctx, n, server) }) {
		if answered(err) {
			found.server, found.refuses = servers[i], err != nil
			break
		}
	}
	found.resolves = resolving.Wait() == nil && t.OutsideName != ""
	return found
}

// beyondCluster picks the servers from exploreScript's output that a pod reaches only by leaving the cluster.
// That leaves out loopback, and link-local addresses, which clouds keep from pods.
func (t *test) beyondCluster(out string) []string {
	var servers []string
	for line := range strings.Lines(out) {
		text := strings.TrimSpace(line)
		server, err := netip.ParseAddrPort(text)
		address := server.Addr()
		if err != nil || !address.Is4() || !address.IsGlobalUnicast() || slices.Contains(servers, text) {
			continue
		}
		if !slices.ContainsFunc(t.Nodes, func(n Node) bool { return n.Address == address.String() }) {
			servers = append(servers, text)
		}
	}
	return servers
}

// probe returns a probe that expects the same answer as the node got. It is nil if the node got none.
func (o outside) probe() *probe {
	address, port, err := net.SplitHostPort(o.server)
	switch {
	case err != nil:
		return nil
	case o.refuses:
		// Some builds of nc do not say why they fail.
		return &probe{command: "wget -q -O /dev/null http://" + o.server, want: "Connection refused"}
	}
	return &probe{command: "nc -w 2 " + address + " " + port, want: succeeds}
}

func (t *test) reportOutside(dnsErr error) {
	egressErr := t.judgeEgress()
	if len(t.nodesWhere(func(p *pod) bool { return p.outsideDNS != nil })) > 0 {
		t.outcome("outside-dns", "pods resolve "+t.OutsideName+", as their nodes do", t.judgeOutsideDNS(dnsErr, egressErr))
	}
	if len(t.nodesWhere(func(p *pod) bool { return p.egress != nil })) > 0 {
		t.outcome("outside", "pods reach what their nodes reach outside the cluster", egressErr)
	} else {
		t.skip("outside", "nothing outside the cluster is known to answer the nodes themselves")
	}
}

func (t *test) judgeEgress() error {
	first := slices.IndexFunc(t.pods, func(p *pod) bool { return p.egress.failed() })
	if first < 0 {
		return nil
	}
	p := t.pods[first]
	nodes := t.nodesWhere(func(p *pod) bool { return p.egress.failed() })
	return fail.Unhealthy.Errorf("pods on %s have no way out: %s reaches %s, but its pod's packets are dropped or not masqueraded",
		list(nodes), p.node.Name, p.outside.server).
		Then("let pods' packets out, in the network policies and the rules that `slipway ssh %s -- nft list ruleset` shows", p.node.Name)
}

func (t *test) judgeOutsideDNS(dnsErr, egressErr error) error {
	nodes := t.nodesWhere(func(p *pod) bool { return p.outsideDNS.failed() })
	const symptom = "pods on %s cannot resolve %s, though their nodes can"
	switch {
	case len(nodes) == 0:
		return nil
	case dnsErr != nil || egressErr != nil:
		return followsFrom(cmp.Or(dnsErr, egressErr), symptom, list(nodes), t.OutsideName)
	}
	return fail.Unhealthy.Errorf(symptom+": CoreDNS gets no answer from its own DNS servers", list(nodes), t.OutsideName).
		Then("run `kubectl -n kube-system delete pods -l k8s-app=kube-dns`, since a pod keeps the servers that it started with")
}
