// Package rehearsal tries a cluster file, a change to it, or a backup on a twin: an ordinary local cluster with no way out.
// All that it takes from the real cluster is read from the state before the twin exists.
package rehearsal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/plan"
)

// Request is one rehearsal.
type Request struct {
	File *config.Cluster
	// Backup is the path of one to restore, or "".
	Backup string
	// Fresh ignores the real cluster's state.
	Fresh, StartWorkloads, Keep bool
	// Options gives the log, the clock, the user and any bundle.
	Options cluster.Options

	// Say tells what happens next, Run carries out a plan, and Checked hears each result of the check.
	Say     func(format string, args ...any)
	Run     func(context.Context, *plan.Plan) ([]plan.Timing, error)
	Checked func(kube.Result)
}

// Report is what a rehearsal found, as far as it got.
type Report struct {
	Cluster     string        `json:"cluster"`
	OK          bool          `json:"ok"`
	NotImitated []string      `json:"notImitated"`
	Stages      []Stage       `json:"stages"`
	Writes      *kube.Writes  `json:"writes,omitempty"`
	Backup      *Backup       `json:"backup,omitempty"`
	Checks      []kube.Result `json:"checks,omitempty"`
	// Twin is the cluster file of a twin that is still there.
	Twin string `json:"twin,omitempty"`
}

// The stages' names.
const (
	Build   = "build"
	Change  = "change"
	Restore = "restore"
)

// Stage is one plan that ran on the twin.
type Stage struct {
	Name    string        `json:"name"`
	Seconds float64       `json:"seconds"`
	Steps   []plan.Timing `json:"steps"`
}

// Backup is what a restored twin holds.
type Backup struct {
	Taken time.Time `json:"taken,omitzero"`
	kube.Census
}

type rehearsal struct {
	Request
	report *Report
	berth  *berth
	// first is what the twin is made as, and next what it is then changed to, if anything.
	first, next *config.Twin
	specimen    *cluster.Specimen
}

// Run returns a report whenever a twin was begun, even with an error.
func Run(ctx context.Context, request Request) (*Report, error) {
	r := &rehearsal{Request: request, report: &Report{Cluster: request.File.Name, Stages: []Stage{}}}
	err := r.study(ctx)
	if err != nil {
		return nil, err
	}
	if r.berth, err = takeBerth(ctx, request); err != nil {
		return nil, err
	}
	defer r.berth.release()
	if err := r.berth.clear(ctx); err != nil {
		return nil, err
	}
	if err := r.berth.stock(ctx, r.first, r.next); err != nil {
		return nil, err
	}
	err = r.perform(ctx)
	r.report.OK = err == nil
	if !r.Keep {
		err = errors.Join(err, r.berth.clear(ctx))
	}
	r.report.Twin = r.berth.occupant()
	return r.report, err
}

// study decides what the twin will be.
func (r *rehearsal) study(ctx context.Context) error {
	if r.File.Provider.Attaches() {
		return fail.Invalid.Errorf("provider %s has no machines to make a twin of", r.File.Provider.Name()).Then("use slipway plan to see what would change")
	}
	options := r.Options
	options.WithoutState = r.Fresh
	original, err := cluster.Open(ctx, r.File, options)
	if err != nil {
		return err
	}
	defer original.Close()
	r.first = r.File.Twin(nil)
	if r.Backup != "" {
		err = r.studyBackup(original)
	} else {
		err = r.studyChange(original)
	}
	r.report.NotImitated = append([]string{}, r.first.Unlike...)
	if r.next != nil {
		r.report.NotImitated = append(r.report.NotImitated, slices.DeleteFunc(r.next.Unlike, func(line string) bool { return slices.Contains(r.first.Unlike, line) })...)
	}
	return err
}

func (r *rehearsal) studyBackup(original *cluster.Cluster) (err error) {
	if r.specimen, err = original.Specimen(r.Backup); err != nil {
		return err
	}
	if pin(r.first, r.specimen.Versions); !r.StartWorkloads {
		r.first.HoldWorkloads()
	}
	return nil
}

func (r *rehearsal) studyChange(original *cluster.Cluster) error {
	applied, versions, err := original.LastApplied()
	switch {
	case err != nil || applied == nil && versions == artifact.Versions{}:
		return err
	case applied == nil:
		r.first.Unlike = append(r.first.Unlike, "the cluster as it is: the state holds no applied file until an apply has finished")
		return nil
	}
	r.first, r.next = applied.Twin(nil), r.File.Twin(applied)
	before, errBefore := r.first.File()
	after, errAfter := r.next.File()
	if bytes.Equal(before, after) {
		if r.first, r.next = r.next, nil; !bytes.Equal(applied.Text, r.File.Text) {
			r.first.Unlike = append(r.first.Unlike, "the edits since the last apply: they change nothing that a twin has")
		}
	}
	pin(r.first, versions)
	return errors.Join(errBefore, errAfter)
}

// pin keeps a twin from choosing newer versions than the cluster has.
func pin(twin *config.Twin, v artifact.Versions) {
	if twin.Kubernetes.Version = v.Kubernetes; !v.OfEdition() {
		twin.Kubernetes.Components = config.Components{Etcd: v.Etcd, Containerd: v.Containerd, Runc: v.Runc, CNI: v.CNI, Crictl: v.Crictl}
	}
}

func (r *rehearsal) perform(ctx context.Context) error {
	if r.specimen != nil {
		r.Say("Restoring %s into a twin of %s.", r.Backup, r.File.Name)
		if err := r.berth.with(ctx, r.first, r.restore); err != nil || !r.StartWorkloads {
			return explain("the backup could not be restored into the twin", err)
		}
		return r.berth.with(ctx, r.first, r.check)
	}
	r.Say("Building a twin of %s.", r.File.Name)
	build := func(ctx context.Context, twin *cluster.Cluster) error { return r.stage(ctx, Build, twin.Plan) }
	if err := r.berth.with(ctx, r.first, build); err != nil {
		return explain("the twin could not be built", err)
	}
	if r.next == nil {
		return r.berth.with(ctx, r.first, r.check)
	}
	r.Say("Applying the change to the twin.")
	if err := r.berth.with(ctx, r.next, r.change); err != nil {
		return explain("the change failed on the twin", err)
	}
	return r.berth.with(ctx, r.next, r.check)
}

// explain says that the advice in an error is about the twin.
func explain(what string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%s, and the real cluster was not touched (--keep leaves a twin up to look at):\n%w", what, err)
}
