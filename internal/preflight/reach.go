package preflight

import (
	"errors"
	"fmt"
	"net"
	"strconv"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/host"
)

// Dial is a connection to try. A refusal proves the way open, since nothing listens yet.
type Dial struct {
	From, To string
	Address  string
	// MayOpen is set where the pod network will add to the packet rules of the host at the far end.
	MayOpen bool
	// Err is the outcome, for the caller to fill in.
	Err error
}

// Dials returns each way that the cluster needs between the new host h and a peer.
// A dial from one new host to another is listed under the first.
func Dials(c *distro.Cluster, h Host, peers []Host) []Dial {
	var dials []Dial
	for _, peer := range peers {
		if peer.Name == h.Name || peer.Trouble != nil || peer.PrivateAddress == h.PrivateAddress {
			continue
		}
		dials = append(dials, needed(c, h.Node, peer.Node)...)
		if peer.Vitals == nil {
			dials = append(dials, needed(c, peer.Node, h.Node)...)
		}
	}
	return dials
}

func needed(c *distro.Cluster, from, to *distro.Node) []Dial {
	if to.Facts.Firewalld || to.Facts.UFW {
		// It is closed until the run opens it.
		return nil
	}
	var dials []Dial
	type way struct {
		needed bool
		port   int
	}
	ways := []way{
		{from.RunsPods() && to.Has(config.ControlPlane), c.Config.Kubernetes.API.Port},
		{from.Has(config.ControlPlane) && to.Has(config.Etcd), distro.EtcdClientPort},
		{from.Has(config.Etcd) && to.Has(config.Etcd), distro.EtcdPeerPort},
		{from.Has(config.ControlPlane) && to.RunsPods(), kubeletPort},
	}
	for _, port := range c.JoinPorts {
		ways = append(ways, way{to.Has(config.ControlPlane) || to.Has(config.Etcd), port})
	}
	mayOpen := to.Facts.OwnRules && to.RunsPods() && c.Config.Network.CNI == config.CNIBuiltin
	for _, way := range ways {
		if way.needed {
			address := net.JoinHostPort(to.PrivateAddress, strconv.Itoa(way.port))
			dials = append(dials, Dial{From: from.Name, To: to.Name, Address: address, MayOpen: mayOpen})
		}
	}
	return dials
}

func (e *examiner) dials() {
	for _, d := range e.Dials {
		finding := Finding{Hosts: []string{d.From}}
		switch {
		case d.Err == nil, errors.Is(d.Err, host.ErrClosedPort):
			continue
		case errors.Is(d.Err, host.ErrNoForwarding):
			finding.Problem = "sshd does not forward to the other hosts"
			finding.Remedy = "the way to them was not checked"
			finding.Advice = true
		case d.MayOpen:
			finding.Problem = fmt.Sprintf("cannot reach %s at %s yet", d.To, d.Address)
			finding.Remedy = fmt.Sprintf("slipway opens those of %s's chains that drop by default; if something else blocks the port, open it first", d.To)
			finding.Advice = true
		default:
			finding.Problem = fmt.Sprintf("cannot reach %s at %s", d.To, d.Address)
			finding.Remedy = fmt.Sprintf("open that TCP port between the hosts, or give %s a privateAddress that they can reach", d.To)
		}
		e.report.add(finding)
	}
}
