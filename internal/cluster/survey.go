package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/wait"
)

// runningLoginLimit covers a machine that was restarted a moment ago.
const runningLoginLimit = 20 * time.Second

// survey is one look at every machine of a cluster.
type survey struct {
	*Cluster
	draft   *draft
	members []*member
}

// member is a node, with what it should run and what it was seen to run.
type member struct {
	*distro.Node
	status infra.Status
	// borrowed is set where the machine outlasts the cluster.
	borrowed bool
	services []node.Service
	// seen is nil until the machine has been read.
	seen *node.Observed
	// trouble is why a running machine could not be read.
	trouble error
	// vitals are read only from a machine that is not a node yet. joined is set for one that holds the cluster's CA.
	vitals *host.Vitals
	joined bool

	// getsPackages is set if the plan has a step for them.
	getsPackages bool
	// registersFirst is set if its Node is made without waiting for any API server's step.
	registersFirst bool

	deltas []node.Delta
	// serving holds the services that have changes ahead and are healthy now.
	serving map[string]bool
	// crashing holds the failure of each service that was seen to keep exiting.
	crashing map[string]error
	// held holds the services that change only during the node's turn out of service.
	held map[string]bool
	// suspended holds the services that are stopped for another's restart, and awaited those that must be healthy again after it.
	suspended, awaited []*node.Service
	// reportedBeforeSuspension is set if its kubelet reached the API until its static pods were suspended.
	reportedBeforeSuspension bool
	// cordoned is set if its Node still has slipway's cordon.
	cordoned bool
	// returning is set if an earlier run took it out of service, and may not have seen it come back.
	returning bool
	// final is the comparison made again once nothing is unknown. The result is never more than deltas.
	final struct {
		once   sync.Once
		turn   wait.Turn
		done   bool
		deltas []node.Delta
		err    error
	}
	courier node.Courier
	// interrupted is set once the link has broken during the run. The machine may have lost what was sent to it.
	interrupted atomic.Bool
}

// unseen reports whether the machine exists but could not be read for the plan.
func (m *member) unseen() bool { return m.status == infra.Stopped || m.status == infra.Unpinned }

func (m *member) service(name string) *node.Service {
	if i := slices.IndexFunc(m.services, func(s node.Service) bool { return s.Is(name) }); i >= 0 {
		return &m.services[i]
	}
	return nil
}

// nameOf returns that of the service which is, or has the part of, that name.
func (m *member) nameOf(part string) string {
	if s := m.service(part); s != nil {
		return s.Name
	}
	return part
}

func (m *member) step(part string) string { return nodeStep(m.Name, m.nameOf(part)) }

func (m *member) serves(part string) bool { return m.serving[m.nameOf(part)] }

// survey reads each running machine with two commands: one for its facts, one for its files and units.
func (c *Cluster) survey(ctx context.Context, layout *infra.Layout, d *draft, patience time.Duration) *survey {
	s := &survey{Cluster: c, draft: d}
	for _, n := range d.Nodes {
		_, adopted := c.adopted[n.Name]
		machine := layout.Machines[n.Name]
		s.members = append(s.members, &member{Node: n, status: machine.Status, trouble: machine.Trouble, borrowed: layout.UserOwned || adopted})
	}
	// Rendering notes pending certificates in the draft.
	var rendering sync.Mutex
	_ = each(s.members, func(m *member) error {
		if m.trouble != nil {
			return nil
		}
		m.trouble = func() (err error) {
			if facts := layout.Machines[m.Name].Facts; facts != nil {
				m.Facts = *facts
			} else if m.status == infra.Running {
				if err := s.learnFacts(ctx, m, patience); err != nil {
					return err
				}
			}
			rendering.Lock()
			m.services, err = c.distro.Services(&d.Cluster, m.Node)
			rendering.Unlock()
			if err == nil && m.status == infra.Running {
				m.seen, err = node.Observe(ctx, c.conn(m.Name), m.services)
			}
			return err
		}()
		return nil
	})
	return s
}

func (s *survey) learnFacts(ctx context.Context, m *member, patience time.Duration) (err error) {
	if err := s.awaitLogin(ctx, m.Name, patience); err != nil {
		if _, adopted := s.adopted[m.Name]; adopted && !fail.HasNext(err) {
			if s.expired() {
				return fail.Refused.Errorf("%w", err).Then("certificates have expired; run slipway certs renew, which goes on without it")
			}
			return fail.Refused.Errorf("%w", err).Then("bring it back; if it is gone for good, run kubectl delete node %s", m.Name)
		}
		return err
	}
	m.Facts, err = s.conn(m.Name).Facts(ctx)
	return err
}

// soundControlPlanes lists those whose API server, and the etcd beside it, were seen running.
func (s *survey) soundControlPlanes() []string {
	var names []string
	for _, m := range s.members {
		down := func(name string) bool { return m.service(name) != nil && !m.seen.Running(m.service(name)) }
		if m.Has(config.ControlPlane) && m.seen != nil && !down(distro.APIServer) && !down(distro.Etcd) {
			names = append(names, m.Name)
		}
	}
	return names
}

func (m *member) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", m.Name, err)
}

// headline is an error without its advice, for quoting where that would mislead.
func headline(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
