// Package rehearsal tries a cluster file, a change to it, or a backup on a twin: an ordinary local cluster with no way out.
// All that it takes from the real cluster is read from the state before the twin exists.
package rehearsal

import (
	"context"
	"errors"
	"time"

	"slipway/internal/backupstore"
	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/kube"
	"slipway/internal/ops/restore"
	"slipway/internal/plan"
)

// Request is one rehearsal.
type Request struct {
	File *config.Cluster
	// Backup is one to restore, if it has a location.
	Backup backupstore.Source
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
	// Removes is what the real apply would need --allow-remove for, under the twin's names.
	Removes  []string `json:"removes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Backup is what a restored twin holds.
type Backup struct {
	Location string    `json:"location"`
	Taken    time.Time `json:"taken,omitzero"`
	kube.Census
}

type rehearsal struct {
	Request
	report  *Report
	workDir *workDir
	// first is what the twin is made as, and next what it is then changed to, if anything.
	first, next *config.Twin
	backup      *restore.Source
}

// Run returns a report whenever a twin was begun, even with an error.
func Run(ctx context.Context, request Request) (*Report, error) {
	r := &rehearsal{Request: request, report: &Report{Cluster: request.File.Name, Stages: []Stage{}}}
	err := r.study(ctx)
	if err != nil {
		return nil, err
	}
	if r.workDir, err = lockWorkDir(ctx, r.Request); err != nil {
		return nil, err
	}
	defer r.workDir.release()
	if err := r.workDir.prepareBundle(ctx, r.first, r.next); err != nil {
		return nil, err
	}
	if err := r.workDir.clear(ctx); err != nil {
		return nil, err
	}
	err = r.perform(ctx)
	r.report.OK = err == nil
	if !r.Keep {
		err = errors.Join(err, r.workDir.clear(ctx))
	}
	r.report.Twin = r.workDir.twinFile()
	return r.report, err
}
