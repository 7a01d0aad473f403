// Package recovery plans slipway recover, which writes a lost state again from the control planes' copies.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/ops"
	"slipway/internal/plan"
	"slipway/internal/preflight"
	"slipway/internal/reconcile"
	"slipway/internal/record"
	"slipway/internal/state"
)

// Plan returns a plan whose one step saves the recovered state.
func Plan(ctx context.Context, env *ops.Env) (*plan.Plan, error) {
	location := env.Store.Location()
	if env.Store.Exists() {
		return nil, fail.Refused.Errorf("the state %s exists, so there is nothing to recover", location).
			Then("if it is wrong or out of date, move it away and run slipway recover again")
	}
	if env.Attached != nil {
		return env.Attached.PlanRecovery(ctx)
	}
	sources, err := readSources(ctx, env)
	if err != nil {
		return nil, err
	}
	found, err := recoverState(env.Config.Name, sources)
	if err != nil {
		return nil, err
	}

	st := found.state
	p := &plan.Plan{Cluster: env.Config.Name, Warnings: found.warnings}
	if st.Files.IsOlder(env.Config.Text) {
		const text = "%s is older than the file that was last applied, by %s; " +
			"fetch that one before you apply, or its changes will be undone"
		p.Warnings = append(p.Warnings, fmt.Sprintf(text, env.Config.Origin.Name, state.Printable(st.Files.By)))
	}
	detail := fmt.Sprintf("UID %s, serial number %d, nodes %s", st.UID, st.Serial, strings.Join(st.NodeNames(), ", "))
	p.Add(plan.Step{
		ID: reconcile.StateStep, Summary: "write the state from the copy on " + found.holder, Phase: plan.Saving,
		Changes: []plan.Change{{Action: plan.Create, Subject: location, Detail: detail}},
		Next:    reconcile.CheckWritable(location),
		// The state keeps the copy's revision, so that the next plan is empty and other folders stay current.
		Run: func(ctx context.Context) error {
			return env.Store.Annotate(ctx, func(next *record.State) { *next = *st })
		},
	})
	return p, p.Seal()
}

// recovered is a state that was found, and the control plane that held it.
type recovered struct {
	state    *record.State
	holder   string
	warnings []string
}

// recoverState takes the newest copy, if every machine agrees with it. Copies of another history are overruled, with a warning.
func recoverState(cluster string, sources []Source) (*recovered, error) {
	copies, warnings, err := copiesOf(cluster, sources)
	if err != nil {
		return nil, err
	}
	newest := Newest(copies)
	st := newest.State.Clone()
	for _, source := range sources {
		evidence := source.evidence
		if evidence == nil {
			continue
		}
		otherUID := evidence.Cluster != "" && evidence.Cluster != st.UID
		otherCA := len(evidence.CAs) > 0 && !preflight.Ours(st.Secrets, evidence.CAs)
		if otherUID || otherCA {
			const text = "the copy on %s does not go with the CA or the cluster UID that %s holds"
			return nil, fail.Refused.Errorf(text, newest.Holder, source.Name).
				Then("bring back the control planes that do not answer; if %s is not of this cluster, take it out of the file", source.Name)
		}
		if source.Has(config.ControlPlane) && !st.DescendsFrom(evidence.Revision) {
			if slices.ContainsFunc(copies, func(held HeldCopy) bool { return held.Holder == source.Name }) {
				const text = "%s holds a state that has diverged from the one on %s, and the next apply replaces it"
				warnings = append(warnings, fmt.Sprintf(text, source.Name, newest.Holder))
			}
			st.Overrule(evidence.Revision)
		}
		// A run that was cut short may have started etcd after it last wrote the copy.
		if st.HasNode(source.Name) && evidence.Stamped && !st.Restoring {
			st.EditNode(source.Name, func(n *record.Node) { n.HoldsData = true })
		}
	}
	return &recovered{state: st, holder: newest.Holder, warnings: warnings}, nil
}

// copiesOf returns at least one copy of the state, and a warning for each machine that could not be read.
// It refuses copies from other clusters.
func copiesOf(cluster string, sources []Source) (copies []HeldCopy, warnings []string, _ error) {
	problems := []error{errors.New("no control plane has a copy of the state")}
	for _, source := range sources {
		held, err := source.Copy()
		switch {
		case err != nil:
			problems = append(problems, fail.About(source.Name, err))
			warnings = append(warnings, source.Name+" was left out: "+fail.Headline(err))
		case held == nil:
		case held.Format > record.CopyFormat:
			const text = "the copy on %s has format version %d, and this slipway reads only up to %d"
			return nil, nil, fail.Refused.Errorf(text, source.Name, held.Format, record.CopyFormat).Then("upgrade slipway")
		case held.Cluster != cluster:
			return nil, nil, fail.Refused.Errorf("%s belongs to cluster %q, not %q", source.Name, held.Cluster, cluster).
				Then("check -f and --workspace")
		case len(copies) > 0 && held.State.UID != copies[0].State.UID:
			return nil, nil, fail.Refused.Errorf("%s and %s belong to different clusters of the same name", copies[0].Holder, source.Name).
				Then("leave only one cluster's hosts in the file")
		default:
			copies = append(copies, HeldCopy{source.Name, held})
		}
	}
	if len(copies) == 0 {
		return nil, nil, fail.Refused.Errorf("%w", errors.Join(problems...)).
			Then("check -f and --workspace, and bring a control plane back; if all are gone, use slipway restore with a backup")
	}
	return copies, warnings, nil
}
