package observe

import (
	"context"
	"time"

	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/model"
	"slipway/internal/pki"
	"slipway/internal/preflight"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

const dialLimit = 5 * time.Second

// readForPreflight reads the vitals of each machine that is not a node yet, and tests its connections to its peers.
func (o *Observer) readForPreflight(ctx context.Context, s *model.Snapshot, stage model.Stage) {
	cluster := &s.Draft.Cluster
	eachUntroubled(s.Nodes, func(n *model.Node) (err error) {
		if n.Seen != nil && n.ExaminesVitals(n.Seen, n.Facts, stage.Restore != nil) {
			n.Vitals, n.HoldsCA, err = Vitals(ctx, o.Remote.Host(n.Name), cluster, n.Node, s.Before.Secrets)
		}
		return err
	})
	var peers []preflight.Host
	for _, n := range s.Nodes {
		if n.Seen != nil || n.Trouble != nil {
			peers = append(peers, n.Preflight())
		}
	}
	eachUntroubled(s.Nodes, func(n *model.Node) error {
		hasNewAddress := n.Seen != nil && s.Inventory.Move(n.Name).Private()
		if n.Vitals != nil || hasNewAddress {
			n.Dials = o.Dial(ctx, preflight.Dials(cluster, n.Preflight(), peers))
		}
		return nil
	})
}

// Vitals reads a machine's vitals. It returns none for a machine that holds the cluster's CA, and so is in the cluster already.
func Vitals(
	ctx context.Context, machine remote.Host, c *distro.Cluster, n *distro.Node, secrets *pki.Secrets,
) (_ *hostinfo.Vitals, holdsCA bool, _ error) {
	vitals, err := machine.Vitals(ctx, preflight.Folders(c, n)...)
	switch {
	case err != nil:
		return nil, false, err
	case preflight.Ours(secrets, vitals.CAs):
		return nil, true, nil
	}
	return &vitals, false, nil
}

// Dial tries each of the dials between machines, and returns them with their outcomes.
func (o *Observer) Dial(ctx context.Context, dials []preflight.Dial) []preflight.Dial {
	tried, _ := wait.Map(dials, func(d preflight.Dial) (preflight.Dial, error) {
		ctx, cancel := context.WithTimeout(ctx, wait.Stretched(ctx, dialLimit))
		defer cancel()
		conn, err := o.Remote.Host(d.From).Dial(ctx, d.Address)
		if err == nil {
			_ = conn.Close()
		}
		d.Err = err
		return d, nil
	})
	return tried
}
