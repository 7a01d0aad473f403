package smoke

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/kube"
	"slipway/internal/wait"
)

// pair is two pods on different nodes.
type pair struct{ a, b *pod }

// pairsWhere returns each pair once that matches in either direction.
func (t *test) pairsWhere(matches func(from, to *pod) bool) []pair {
	var pairs []pair
	for i, a := range t.pods {
		for _, b := range t.pods[i+1:] {
			if matches(a, b) || matches(b, a) {
				pairs = append(pairs, pair{a, b})
			}
		}
	}
	return pairs
}

func isCutOff(from, to *pod) bool { return from.small[to].failed() }

// commonPod returns the one pod that is in all the pairs, or nil. A single pair does not show which side is at fault.
func commonPod(pairs []pair) *pod {
	if len(pairs) < 2 {
		return nil
	}
	for _, p := range []*pod{pairs[0].a, pairs[0].b} {
		if !slices.ContainsFunc(pairs, func(other pair) bool { return other.a != p && other.b != p }) {
			return p
		}
	}
	return nil
}

// between describes the pairs, as in "between a and b" or "between a and each of b, c".
func between(pairs []pair) string {
	var names []string
	one := commonPod(pairs)
	for _, p := range pairs {
		switch one {
		case p.a:
			names = append(names, p.b.node.Name)
		case p.b:
			names = append(names, p.a.node.Name)
		default:
			names = append(names, "between "+p.a.node.Name+" and "+p.b.node.Name)
		}
	}
	if one != nil {
		return "between " + one.node.Name + " and each of " + list(names)
	}
	return list(names)
}

// judgeTraffic returns why some pods do not reach each other, or nil.
func (t *test) judgeTraffic(ctx context.Context) error {
	broken := t.pairsWhere(isCutOff)
	if len(broken) == 0 {
		return nil
	}
	where := between(broken)
	if t.TunnelPort == 0 {
		return fail.Unhealthy.Errorf("pods have no traffic %s", where).
			Then("let the pod network's own protocol through %s; its documentation names the ports", where)
	}
	if node := t.dropsForwarded(ctx, broken[0]); node != "" {
		return fail.Unhealthy.Errorf("pods have no traffic %s: the tunnel works, but a packet rule on %s drops what it forwards", where, node).
			Then("accept the pod range in the forward chains that `slipway ssh %s -- nft list ruleset` shows", node)
	}
	return fail.Unhealthy.Errorf("pods have no traffic %s: UDP %d does not get through", where, t.TunnelPort).
		Then("let UDP %d through %s, in the hosts' firewalls and the network's", t.TunnelPort, where)
}

// dropsForwarded returns a node of the pair that its peer reaches through the tunnel, but whose pod it does not, or "".
func (t *test) dropsForwarded(ctx context.Context, p pair) string {
	port := strconv.Itoa(kube.SmokePort)
	type trial struct {
		from *pod
		to   string
	}
	trials := []trial{{p.a, p.b.node.TunnelAddress}, {p.a, p.b.address}, {p.b, p.a.address}}
	failures := wait.Errors(trials, func(trial trial) error { return dial(ctx, trial.from.node, net.JoinHostPort(trial.to, port)) })
	tunnel, toB, toA := failures[0], failures[1], failures[2]
	switch {
	case !answered(tunnel):
		return ""
	case toB != nil:
		return p.b.node.Name
	case toA != nil:
		return p.a.node.Name
	}
	return ""
}

// dial connects from the machine itself, and hangs up.
func dial(ctx context.Context, from Node, address string) error {
	ctx, cancel := context.WithTimeout(ctx, wait.Stretched(ctx, dialLimit))
	defer cancel()
	conn, err := from.Machine.Dial(ctx, address)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

// answered reports whether a dial's packets went there and back. A refusal shows that too.
func answered(err error) bool { return err == nil || errors.Is(err, host.ErrClosedPort) }

func (t *test) reportLargePackets(trafficErr error) {
	const name = "large-packets"
	broken := t.pairsWhere(func(from, to *pod) bool { return from.large[to].failed() && !isCutOff(from, to) && !isCutOff(to, from) })
	switch {
	case len(broken) > 0:
		t.outcome(name, "", tooSmallMTU(broken))
	case trafficErr != nil:
		t.skip(name, "small packets must get through first")
	default:
		t.outcome(name, "packets of full size get through as well", nil)
	}
}

func tooSmallMTU(broken []pair) error {
	where := between(broken)
	symptom := fmt.Sprintf("small packets get through %s, but large ones do not", where)
	low, high := broken[0].a.node, broken[0].b.node
	if low.MTU > high.MTU {
		low, high = high, low
	}
	switch {
	case low.MTU == 0:
		return fail.Unhealthy.Errorf("%s: the path's MTU is too small", symptom).Then("lower the pod network's MTU to fit that path")
	case low.MTU < high.MTU:
		return fail.Unhealthy.Errorf("%s: the MTU is %d on %s, and %d on %s", symptom, low.MTU, low.Name, high.MTU, high.Name).
			Then("run `slipway ssh %s -- ip link set %s mtu %d`, and keep that MTU in the host's own settings", low.Name, low.Link, high.MTU)
	}
	return fail.Unhealthy.Errorf("%s: the path's MTU is below the %d of %s", symptom, low.MTU, low.Link).
		Then("let packets of %d bytes through %s; if the path cannot carry them, give every node's link its MTU and apply", low.MTU, where)
}
