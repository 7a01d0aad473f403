package cloud

import (
	"context"

	"slipway/internal/plan"
)

// Create is a step that makes the subject, such as "firewall lab-worker".
func Create(id, subject, detail string, run func(context.Context) error, after ...string) plan.Step {
	return plan.Step{
		ID: id, Summary: "create " + subject, After: after, Next: "fix the cause, then apply again", Run: run,
		Changes: []plan.Change{{Action: plan.Create, Subject: subject, Detail: detail}},
	}
}

// Repair returns a step that makes the changes in place, or none if there are none.
func Repair(id, subject string, changes []plan.Change, run func(context.Context) error, after ...string) []plan.Step {
	if len(changes) == 0 {
		return nil
	}
	return []plan.Step{{ID: id, Summary: "update " + subject, After: after, Changes: changes, Next: "fix the cause, then apply again", Run: run}}
}

// Delete is a step that removes the subject.
func Delete(id, subject string, run func(context.Context) error, after ...string) plan.Step {
	return plan.Step{
		ID: id, Summary: "remove " + subject, After: after, Next: "fix the cause, then run the command again", Run: run,
		Changes: []plan.Change{{Action: plan.Delete, Subject: subject}},
	}
}
