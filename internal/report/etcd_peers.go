package report

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/preflight"
)

// checkPeers dials the peer port both ways between a member that has no leader and each other that runs.
// It returns an error that names the connections which get no answer.
func (in *inspection) checkPeers(ctx context.Context, member *nodeReport, running []*nodeReport) error {
	port := strconv.Itoa(distro.EtcdPeerPort)
	dial := func(from, to *nodeReport) preflight.Dial {
		return preflight.Dial{From: from.Name, To: to.Name, Address: net.JoinHostPort(to.node.PrivateAddress, port)}
	}
	var dials []preflight.Dial
	for _, peer := range running {
		if peer != member {
			dials = append(dials, dial(member, peer), dial(peer, member))
		}
	}
	var blocked []string
	for _, d := range in.env.Observer().Dial(ctx, dials) {
		if errors.Is(d.Err, host.ErrNoRoute) || errors.Is(d.Err, host.ErrClosedPort) {
			blocked = append(blocked, d.From+" to "+d.To)
		}
	}
	if len(blocked) == 0 {
		return nil
	}
	slices.Sort(blocked)
	return fail.Unhealthy.Errorf("its etcd member has no leader, because TCP port %s is blocked from %s", port, strings.Join(blocked, ", ")).
		Then("%s", openPort(member.Name, "TCP port "+port+" between the members"))
}
