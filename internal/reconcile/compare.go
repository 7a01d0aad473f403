// Package reconcile turns a snapshot and its stages into a plan. It does no I/O: each step calls one method of a Runner.
//
// Compare refuses what cannot be done, and works out what differs. Plan turns that into steps.
// stage.go lists a stage's steps, and order.go says what each phase waits for.
package reconcile

import (
	"cmp"
	"errors"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/preflight"
)

// Comparison is what differs in each stage of a plan.
type Comparison struct {
	Transitions []*model.Transition
	Warnings    []string
}

// Compare compares the snapshot with the first stage, and each later stage with what the one before it will leave.
func Compare(s *model.Snapshot, stages ...model.Stage) (*Comparison, error) {
	preflightWarnings, err := checkHosts(s, stages[0])
	if err != nil {
		return nil, err
	}
	if err := lifecycle.CheckPodRanges(s, stages[0]); err != nil {
		return nil, err
	}
	t := model.Compare(s, stages[0], nil)
	if err := cmp.Or(checkData(t), checkUserData(t), checkEtcdSpace(t)); err != nil {
		return nil, err
	}

	c := &Comparison{Transitions: []*model.Transition{t}}
	skipped := lifecycle.SkipWarnings(s.Inventory, "slipway apply brings it up to date")
	c.Warnings = slices.Concat(skipped, s.Spec.Config.Warnings(), preflightWarnings, warnings(t))
	for _, stage := range stages[1:] {
		t, err = t.Next(stage)
		if err != nil {
			return nil, err
		}
		c.Transitions = append(c.Transitions, t)
	}
	for _, t := range c.Transitions {
		if err := lifecycle.CheckSkipped(t); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// First returns the transition that starts from the cluster as it is.
func (c *Comparison) First() *model.Transition { return c.Transitions[0] }

// Last returns the transition that the stages end with.
func (c *Comparison) Last() *model.Transition { return c.Transitions[len(c.Transitions)-1] }

// Artifacts lists all that the stages send to machines.
func (c *Comparison) Artifacts() []artifact.Ref {
	var refs []artifact.Ref
	for _, t := range c.Transitions {
		refs = slices.Concat(refs, t.Artifacts(), restoreTools(t))
	}
	return refs
}

// ErrPreflight is in the refusal of machines that are not fit to be nodes.
var ErrPreflight = errors.New("preflight failed")

// checkHosts judges every machine that was read or should have been, and refuses with all that is wrong.
func checkHosts(s *model.Snapshot, stage model.Stage) (warnings []string, _ error) {
	var read, unmade []preflight.Host
	for _, n := range s.Nodes {
		switch {
		case n.Seen != nil || n.Trouble != nil:
			read = append(read, n.Preflight())
		case n.Status == infra.Absent && s.Inventory.Provided.KnownImage:
			// A cloud's image may hold anything, so its machines are judged only once they exist.
			unmade = append(unmade, preflight.Host{Node: n.Node, Lacks: preflight.LocalLacks(n.Services)})
		}
	}
	report := preflight.Check(&s.Draft.Cluster, read)
	report.Unmade(unmade)
	problems := report.List()
	if problems == nil {
		return report.Warnings(), nil
	}
	var warned string
	for _, warning := range report.Warnings() {
		warned += "\nwarning: " + warning
	}
	return nil, fail.Refused.Errorf("%w, and nothing was changed:%w%s", ErrPreflight, problems, warned).
		Then("fix each of these, then run the command again%s", skipAdvice(s, stage))
}

// checkData refuses if an etcd member has lost its data. A machine that is stopped is checked once it runs.
func checkData(t *model.Transition) error {
	var problems []error
	for _, n := range t.Nodes {
		if !n.Unread() {
			problems = append(problems, fail.About(n.Name, t.CheckData(n, n.Services, cmp.Or(n.Seen, &node.Observed{}))))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return fail.Refused.Errorf("%w", err)
	}
	return nil
}

// checkUserData refuses a machine whose user data cannot be made, so that this shows before half the cluster exists.
func checkUserData(t *model.Transition) error {
	for _, n := range t.Nodes {
		if !needsJoinToken(t, n) {
			continue
		}
		if _, err := t.Spec.SampleUserData(t.Draft, n.Node); err != nil {
			return fail.About(n.Name, err)
		}
	}
	return nil
}
