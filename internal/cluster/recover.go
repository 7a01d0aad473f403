package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/fail"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/preflight"
	"slipway/internal/state"
)

// witness is a machine that was asked about a cluster whose state is lost.
type witness struct {
	config.Node
	// Remains is nil for one that could not be read, and trouble says why.
	*node.Remains
	trouble error
}

// PlanRecovery returns the step that writes a lost state again, from the control planes' copies.
func (c *Cluster) PlanRecovery(ctx context.Context) (*plan.Plan, error) {
	if c.exists {
		return nil, fail.Refused.Errorf("the state %s exists, so there is nothing to recover", c.StateLocation()).
			Then("if it is wrong or out of date, move it away and run slipway recover again")
	}
	if c.Attached() {
		return c.planReattachment(ctx)
	}
	witnesses, err := c.witnesses(ctx)
	if err != nil {
		return nil, err
	}
	found, source, warnings, err := recoverRecord(c.Name(), witnesses)
	if err != nil {
		return nil, err
	}
	if found.Files.isOlder(c.config.Text) {
		warnings = append(warnings, c.config.Origin.Name+" is older than the file that was last applied, by "+state.Printable(found.Files.By)+
			"; fetch that one before you apply, or its changes will be undone")
	}
	result := &plan.Plan{Cluster: c.Name(), Warnings: warnings, Steps: []plan.Step{{
		ID: recordStep, Summary: "write the state from the copy on " + source,
		Changes: []plan.Change{{
			Action: plan.Create, Subject: c.StateLocation(),
			Detail: fmt.Sprintf("UID %s, serial number %d, nodes %s", found.UID, found.Serial, strings.Join(slices.Sorted(maps.Keys(found.Nodes)), ", ")),
		}},
		Next: "check that " + c.StateLocation() + " can be written",
		// The state keeps the copy's revision, so that the next plan is empty and other folders stay current.
		Run: func(ctx context.Context) error { return c.ledger.annotate(ctx, func(r *record) { *r = *found }) },
	}}}
	return result, result.Seal()
}

func (c *Cluster) witnesses(ctx context.Context) ([]*witness, error) {
	layout, err := c.observeMachines(ctx)
	if err != nil {
		return nil, err
	}
	var witnesses []*witness
	for _, n := range layout.Nodes {
		witnesses = append(witnesses, &witness{Node: n, trouble: layout.Machines[n.Name].Trouble})
	}
	_ = each(witnesses, func(w *witness) error {
		if w.trouble != nil {
			return nil
		}
		run := c.provided.seen.Console(w.Name)
		w.Remains, w.trouble = node.ReadRemains(ctx, run, distro.Etcd, base.CAPath(pki.ClusterCA), base.CAPath(pki.EtcdCA))
		return nil
	})
	return witnesses, context.Cause(ctx)
}

// recoverRecord takes the newest copy, if every machine agrees with it. Copies of another history are overruled, with a warning.
func recoverRecord(cluster string, witnesses []*witness) (found *record, source string, warnings []string, _ error) {
	var newest *stateCopy
	var copies []namedCopy
	problems := []error{errors.New("no control plane has a copy of the state")}
	for _, w := range witnesses {
		held, err := w.copy()
		switch {
		case err != nil:
			problems = append(problems, fmt.Errorf("%s: %w", w.Name, err))
			cause := headline(err)
			warnings = append(warnings, fmt.Sprintf("%s was left out: %s", w.Name, cause))
		case held == nil:
		case held.Format > copyFormat:
			return nil, "", nil, fail.Refused.Errorf("the copy on %s has format version %d, and this slipway reads only up to %d", w.Name, held.Format, copyFormat).Then("upgrade slipway")
		case held.Cluster != cluster:
			return nil, "", nil, fail.Refused.Errorf("%s belongs to cluster %q, not %q", w.Name, held.Cluster, cluster).Then("check -f and --workspace")
		case newest != nil && held.Record.UID != newest.Record.UID:
			return nil, "", nil, fail.Refused.Errorf("%s and %s belong to different clusters of the same name", source, w.Name).Then("leave only one cluster's hosts in the file")
		default:
			copies = append(copies, namedCopy{w.Name, held})
			source, newest = newestCopy(copies)
		}
	}
	if newest == nil {
		return nil, "", nil, fail.Refused.Errorf("%w", errors.Join(problems...)).
			Then("check -f and --workspace, and bring a control plane back; if all are gone, use slipway restore with a backup")
	}
	found = newest.Record.clone()
	for _, w := range witnesses {
		if w.Remains == nil {
			continue
		}
		if w.Cluster != "" && w.Cluster != found.UID || len(w.CAs) > 0 && !preflight.Ours(found.Secrets, w.CAs) {
			return nil, "", nil, fail.Refused.Errorf("the copy on %s does not go with the CA or the cluster UID that %s holds", source, w.Name).
				Then("bring back the control planes that do not answer; if %s is not of this cluster, take it out of the file", w.Name)
		}
		if w.Has(config.ControlPlane) && !found.descendsFrom(w.Revision) {
			if slices.ContainsFunc(copies, func(held namedCopy) bool { return held.name == w.Name }) {
				warnings = append(warnings, fmt.Sprintf("%s holds a state that has diverged from the one on %s, and the next apply replaces it", w.Name, source))
			}
			found.overrule(w.Revision)
		}
		// A run that was cut short may have started etcd after it last wrote the copy.
		if n, known := found.Nodes[w.Name]; known && w.Stamped && !found.Restoring {
			n.HoldsData = true
			found.Nodes[w.Name] = n
		}
	}
	return found, source, warnings, nil
}

type namedCopy struct {
	name string
	*stateCopy
}

// newestCopy returns the copy that descends from the most others. Among equals, it is the one that was saved most often.
func newestCopy(copies []namedCopy) (name string, _ *stateCopy) {
	ancestors := func(candidate namedCopy) (count int) {
		for _, other := range copies {
			if candidate.Record.descendsFrom(other.Record.revision()) {
				count++
			}
		}
		return count
	}
	newest := slices.MaxFunc(copies, func(a, b namedCopy) int {
		return cmp.Or(cmp.Compare(ancestors(a), ancestors(b)), cmp.Compare(a.Record.Serial, b.Record.Serial))
	})
	return newest.name, newest.stateCopy
}

// copy is nil for a machine that has none. Only a control plane is believed.
func (w *witness) copy() (*stateCopy, error) {
	if w.trouble != nil || w.Copy == nil || !w.Has(config.ControlPlane) {
		return nil, w.trouble
	}
	var held stateCopy
	// The decoder's own message could quote a key.
	if err := json.Unmarshal(w.Copy, &held); held.Format <= copyFormat && (err != nil || !held.Record.whole()) {
		return nil, errors.New("its copy of the state is damaged")
	}
	// A copy with no revisions has only the serial number beside it.
	held.Record.Serial = w.Serial
	if len(held.Record.Revisions) > 0 {
		held.Record.Serial = held.Record.revision().Serial
	}
	return &held, nil
}

func (r *record) whole() bool { return r.UID != "" && r.LoginKey != "" && r.Secrets != nil }
