package model

import (
	"errors"
	"fmt"
	"slices"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/node"
	"slipway/internal/plan"
)

// ErrNotRunning is why a node is unreachable if its provider knows that the machine is stopped or gone.
var ErrNotRunning = errors.New("the machine is not running")

// Removal is a node that is to leave the cluster.
type Removal struct {
	// Node has the recorded roles.
	config.Node
	// Unreachable is why slipway cannot log in to it.
	Unreachable error
	// Works is set if it answers, any etcd member on it is healthy, and its removal has not begun.
	Works bool
	// UserOwned is set where the machine outlasts the cluster, so that it is cleaned and not deleted.
	UserOwned  bool
	HasKubelet bool
	// Server is stopped before the node leaves etcd: its API server, or an etcd that would join again by itself. It may be nil.
	Server *node.Service
	// Returns is set if the file still has the node, so that it will be made anew.
	Returns bool
	// Pin is the host's recorded identity. It is set only if the node returns on the same host of the user's.
	Pin infra.Identity
	// DeleteMachine holds the provider's steps that delete the machine.
	DeleteMachine []plan.Step
}

// Removals are the nodes that one plan removes.
type Removals struct {
	Nodes []*Removal
	// Claims are the PersistentVolumeClaims that lose their data in the whole command, on these nodes and others.
	Claims Claims
}

// Names lists the nodes.
func (r Removals) Names() []string {
	var names []string
	for _, n := range r.Nodes {
		names = append(names, n.Name)
	}
	return names
}

// Where returns the removals that match, with the same claims.
func (r Removals) Where(matches func(*Removal) bool) Removals {
	r.Nodes = slices.DeleteFunc(slices.Clone(r.Nodes), func(n *Removal) bool { return !matches(n) })
	return r
}

// Removes lists what --allow-remove must name: the nodes, and the claims whose data is on them.
func (r Removals) Removes() []string { return append(r.Names(), r.Claims.Names()...) }

// Warnings say what cannot be done for the nodes that slipway cannot log in to.
func (r Removals) Warnings() []string {
	warnings := slices.Clone(r.Claims.Warnings)
	for _, n := range r.Nodes {
		var text string
		switch {
		case n.Unreachable == nil:
			continue
		case n.UserOwned:
			text = "%s cannot be cleaned, so it keeps its keys and services; make sure that it stays off until it is reinstalled (%s)"
		case errors.Is(n.Unreachable, ErrNotRunning):
			continue
		default:
			text = "slipway cannot log in to %s, whose machine may be running; it is drained if its Node is Ready (%s)"
		}
		warnings = append(warnings, fmt.Sprintf(text, n.Name, fail.Headline(n.Unreachable)))
	}
	return warnings
}
