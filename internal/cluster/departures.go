package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// leavingPool stands in for the pool of a node that the file no longer has. No real pool can have this name.
const leavingPool = "(leaving)"

// leaver is a node that is to be removed.
type leaver struct {
	config.Node
	// away is why slipway cannot log in to it.
	away     error
	borrowed bool
	// sound is set if it works, and its removal has not begun.
	sound bool
	// server is its API server, or the Supervisor that runs its etcd.
	server *node.Service
	// returns is set if the file still has the node, so that it will be made anew.
	returns bool
	// claims are those that the whole plan names, on this node and others.
	claims localClaims
	// pin is set where the node returns on the same host of the user's.
	pin infra.Identity
}

// errNotRunning is why a leaver is away if its provider knows that the machine is stopped or gone.
var errNotRunning = errors.New("the machine is not running")

// departures are the nodes that one command removes.
type departures struct {
	*Cluster
	leavers []*leaver
	claims  localClaims
}

// departures finds the recorded nodes that the layout lacks, and looks at each.
func (c *Cluster) departures(ctx context.Context, layout *infra.Layout) (departures, error) {
	r := c.ledger.read()
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(r.Nodes)), func(name string) bool {
		return r.Nodes[name].Joined != joinedRecord{} || layout.Has(name)
	})
	return c.departuresOf(ctx, layout, names...)
}

func (c *Cluster) departuresOf(ctx context.Context, layout *infra.Layout, names ...string) (departures, error) {
	r, d := c.ledger.read(), departures{Cluster: c, claims: c.findLocalClaims(ctx, names)}
	for _, name := range names {
		d.leavers = append(d.leavers, &leaver{
			Node: r.leavingNode(name), borrowed: layout.UserOwned, returns: c.sketch().Has(name), claims: d.claims,
		})
	}
	err := each(d.leavers, func(l *leaver) error {
		switch machine := layout.Machines[l.Name]; machine.Status {
		case infra.Running:
			if l.away = c.awaitLogin(ctx, l.Name, statusPatience); l.away != nil && machine.BehindBastion {
				if err := c.refuseShutBastion(ctx, l.Name); err != nil {
					return err
				}
			}
		case infra.Unusable:
			l.away = machine.Trouble
		case infra.Unpinned:
			l.away = errors.New("its host key is not recorded")
		default:
			l.away = errNotRunning
		}
		if l.away != nil || r.Secrets == nil {
			return nil
		}
		if l.sound = !r.Nodes[l.Name].Leaving; l.sound && l.Has(config.Etcd) {
			_, err := c.etcdStatus(ctx, l.Name)
			l.sound = err == nil && r.Nodes[l.Name].HoldsData
		}
		return l.findServer(c, layout, r)
	})
	if err != nil {
		return d, err
	}
	return d, d.refuseLostQuorum(r)
}

// leavingNode describes a recorded node as it is, whatever the file says of it.
func (r *record) leavingNode(name string) config.Node {
	return config.Node{Name: name, Pool: &config.Pool{Name: leavingPool, Roles: r.Nodes[name].Roles}}
}

func (l *leaver) findServer(c *Cluster, layout *infra.Layout, r *record) error {
	if !l.Has(config.ControlPlane) && (!c.distro.Etcd().JoinsItself() || !l.Has(config.Etcd)) {
		return nil
	}
	address := layout.Machines[l.Name].PrivateAddress
	n := &distro.Node{Node: l.Node, PrivateAddress: address, PodRange: r.Nodes[l.Name].PodRange, Facts: host.Typical("amd64", address), KubeletOnEveryNode: c.traits.KubeletOnEveryNode}
	services, err := c.distro.Services(c.newDraft(layout, r.Versions).final(r), n)
	m := &member{services: services}
	l.server = cmp.Or(m.service(distro.APIServer), m.service(distro.Etcd))
	return err
}

// refuseLostQuorum takes each member that stays to be alive or reparable, since the plan refuses any that is not.
func (d departures) refuseLostQuorum(r *record) error {
	voters := slices.DeleteFunc(r.with(config.Etcd), func(name string) bool { return !r.Nodes[name].HoldsData })
	var dead []string
	for _, l := range d.leavers {
		if l.away != nil && slices.Contains(voters, l.Name) && !r.Nodes[l.Name].Leaving {
			dead = append(dead, l.Name)
		}
	}
	if len(dead) == 0 || len(voters)-len(dead) >= majority(len(voters)) {
		return nil
	}
	return fail.Refused.Errorf("without %s, etcd has %d of its %d members, which is no quorum, so it cannot change them", strings.Join(dead, " and "), len(voters)-len(dead), len(voters)).
		Then("bring a member back, or use slipway restore")
}

func leaverNames(leavers []*leaver) []string {
	var names []string
	for _, l := range leavers {
		names = append(names, l.Name)
	}
	return names
}

// removes lists what --allow-remove must name: the nodes, and the claims whose data is on them.
func (d departures) removes() []string { return append(leaverNames(d.leavers), d.claims.names()...) }

func (d departures) warnings() []string {
	warnings := slices.Clone(d.claims.warnings)
	for _, l := range d.leavers {
		if l.away != nil && !l.borrowed && !errors.Is(l.away, errNotRunning) {
			const text = "slipway cannot log in to %s, whose machine may be running; it is drained if its Node is Ready (%s)"
			warnings = append(warnings, fmt.Sprintf(text, l.Name, headline(l.away)))
		}
		if l.away != nil && l.borrowed {
			cause := headline(l.away)
			warnings = append(warnings, fmt.Sprintf("%s cannot be cleaned, so it keeps its keys and services; make sure that it stays off until it is reinstalled (%s)", l.Name, cause))
		}
	}
	return warnings
}

// around returns the stages that reach the goal. Sound nodes stay through a first one, which adds and repairs,
// so that their pods and etcd's votes have somewhere to go. The others are removed during it.
func (d departures) around(goal stage) []stage {
	first, layout := goal, *goal.layout
	first.layout, layout.Nodes = &layout, slices.Clone(layout.Nodes)
	first.finishesDrains = true
	var orderly []*leaver
	for _, l := range d.leavers {
		if l.sound {
			orderly, layout.Nodes = append(orderly, l), append(layout.Nodes, l.Node)
		} else {
			first.evicted = append(first.evicted, l)
		}
	}
	if len(orderly) == 0 {
		return []stage{first}
	}
	goal.name, goal.opening = "shrink", func(p *planner) []plan.Step { return inSequence(p.removalSteps(orderly, p.controlPlanes())...) }
	return []stage{first, goal}
}
