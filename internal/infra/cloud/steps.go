package cloud

import (
	"context"
	"slices"

	"slipway/internal/plan"
)

const fixAndRepeat = "fix the cause, then run the command again"

// Create is a step that makes the subject, such as "firewall lab-worker".
func Create(id, subject, detail string, run func(context.Context) error, after ...string) plan.Step {
	return plan.Step{
		ID: id, Summary: "create " + subject, After: after, Next: fixAndRepeat, Run: run,
		Changes: []plan.Change{{Action: plan.Create, Subject: subject, Detail: detail}},
	}
}

// Repair returns a step that makes the changes in place, or none if there are none.
func Repair(id, subject string, changes []plan.Change, run func(context.Context) error, after ...string) []plan.Step {
	if len(changes) == 0 {
		return nil
	}
	return []plan.Step{{ID: id, Summary: "update " + subject, After: after, Changes: changes, Next: fixAndRepeat, Run: run}}
}

// Delete is a step that removes the subject.
func Delete(id, subject string, run func(context.Context) error, after ...string) plan.Step {
	return plan.Step{
		ID: id, Summary: "remove " + subject, After: after, Next: fixAndRepeat, Run: run,
		Changes: []plan.Change{{Action: plan.Delete, Subject: subject}},
	}
}

// waitingFor returns copies of the steps that also wait for all the earlier ones.
func waitingFor(steps []plan.Step, earlier ...[]plan.Step) []plan.Step {
	return plan.After(plan.IDs(slices.Concat(earlier...)), steps...)
}

// inOrder returns a function that runs each of these, and stops at the first that fails.
func inOrder(runs ...func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, run := range runs {
			if err := run(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}
