package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"slipway/internal/cluster"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/plan"
)

func (r *rehearsal) stage(ctx context.Context, name string, compose func(context.Context) (*plan.Plan, error)) error {
	started := time.Now()
	p, err := compose(ctx)
	if err != nil {
		return err
	}
	steps, err := r.Run(ctx, p)
	r.report.Stages = append(r.report.Stages, Stage{
		name, time.Since(started).Round(time.Millisecond).Seconds(), steps, p.Removes, p.Warnings,
	})
	return err
}

func (r *rehearsal) change(ctx context.Context, twin *cluster.Cluster) error {
	writer, err := twin.StartWrites(ctx)
	if err != nil {
		return err
	}
	var partial bool
	err = r.stage(ctx, Change, func(ctx context.Context) (*plan.Plan, error) {
		p, err := twin.Plan(ctx)
		partial = err == nil && p.Partial
		return p, err
	})
	if err == nil && partial {
		err = fail.Failed.Errorf("its add-ons could not be planned").Then("see the warnings, and rehearse again")
	}
	writes, unread := writer.Finish(ctx)
	if unread == nil {
		r.report.Writes = &writes
	}
	if err := cmp.Or(err, unread); err != nil || writes.Lost == 0 {
		return err
	}
	return fail.Unhealthy.Errorf("%d of %d acknowledged writes are lost", writes.Lost, writes.Acknowledged).Then("do not apply this change")
}

func (r *rehearsal) restore(ctx context.Context, twin *cluster.Cluster) error {
	started := r.Options.Now()
	err := r.stage(ctx, Restore, func(ctx context.Context) (*plan.Plan, error) {
		return twin.PlanTwinRestore(ctx, r.backup, !r.StartWorkloads)
	})
	if err != nil {
		return err
	}
	census, err := twin.Census(ctx, started)
	if err != nil {
		return fail.Unhealthy.Errorf("%w", err).Then("if the data is at fault, take a new backup and rehearse that")
	}
	r.report.Backup = &Backup{r.backup.Location, r.backup.Taken, census}
	return nil
}

func (r *rehearsal) check(ctx context.Context, twin *cluster.Cluster) error {
	r.Say("Checking the twin.")
	passed := true
	err := twin.Check(ctx, func(result kube.Result) {
		passed = passed && result.OK
		r.report.Checks = append(r.report.Checks, result)
		r.Checked(result)
	})
	if err != nil || passed {
		return err
	}
	return fail.Unhealthy.Errorf("the twin failed its check").Then("rehearse with --keep, then run slipway status %s", r.workDir.flags())
}

func (r *rehearsal) perform(ctx context.Context) error {
	if r.backup != nil {
		r.Say("Restoring %s into a twin of %s.", r.backup.Location, r.File.Name)
		if err := r.workDir.with(ctx, r.first, r.restore); err != nil || !r.StartWorkloads {
			return r.explain("the backup could not be restored into the twin", err)
		}
		return r.workDir.with(ctx, r.first, r.check)
	}
	r.Say("Building a twin of %s.", r.File.Name)
	build := func(ctx context.Context, twin *cluster.Cluster) error { return r.stage(ctx, Build, twin.Plan) }
	if err := r.workDir.with(ctx, r.first, build); err != nil {
		return r.explain("the twin could not be built", err)
	}
	if r.next == nil {
		return r.workDir.with(ctx, r.first, r.check)
	}
	r.Say("Applying the change to the twin.")
	if err := r.workDir.with(ctx, r.next, r.change); err != nil {
		return r.explain("the change failed on the twin", err)
	}
	return r.workDir.with(ctx, r.next, r.check)
}

// explain gives a failure on the twin advice of its own. Followed as it stands, the twin's would act on the real cluster.
func (r *rehearsal) explain(what string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	cause := strings.ReplaceAll(err.Error(), fail.NextPrefix, "\nfor the twin: ")
	return fail.KindOf(err).Errorf("%s, and the real cluster was not touched:\n%s", what, cause).
		Then("correct the cause, and rehearse again; to look at the twin, rehearse with --keep, and give other commands %s", r.workDir.flags())
}
