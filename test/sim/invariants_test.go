package sim

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/plan"
)

// These spoil a plan on purpose, to show that each invariant can fail.

// skipping makes the steps do nothing.
func skipping(ids ...string) func(*Plan) {
	return func(p *Plan) {
		for _, id := range ids {
			p.edit(id).Run = func(context.Context) error { return nil }
		}
	}
}

// together lets the second step start when the first does.
func together(first, second string) func(*Plan) {
	return func(p *Plan) { p.edit(second).After = p.Step(first).After }
}

func (p *Plan) edit(id string) *plan.Step {
	return &p.Steps[slices.Index(plan.IDs(p.Steps), p.Step(id).ID)]
}

// doing has the step first run a script on the machine.
func doing(w *World, id, machine, name string, args ...string) func(*Plan) {
	return func(p *Plan) {
		step := p.edit(id)
		work := step.Run
		step.Run = func(ctx context.Context) error {
			c := call{args: args, stdin: "end\n", out: &bytes.Buffer{}}
			err := w.run.perform(ctx, write(machine, name), func() error { return scripts[name].run(w.machineNamed(machine), c) })
			return errors.Join(err, work(ctx))
		}
	}
}

func TestEachInvariantCanBeBroken(t *testing.T) {
	setFlag := func(f *File, component string) { f.SetFlag(component, "log-level", "2") }
	for _, test := range []struct {
		name   string
		broken invariant
		spoil  func(*World, *File) func(*Plan)
	}{
		{"a removal without a drain", drainedFirst, func(_ *World, f *File) func(*Plan) {
			f.Pool("work").Count = 1
			return skipping("shrink:node/work-2/drain")
		}},
		{"two members restart together", oneEtcdChange, func(_ *World, f *File) func(*Plan) {
			setFlag(f, "etcd")
			return together("node/cp-1/etcd", "node/cp-2/etcd")
		}},
		{"two members join together", oneEtcdChange, func(_ *World, f *File) func(*Plan) {
			f.Pool("cp").Count = 5
			return func(p *Plan) {
				p.edit("node/cp-5/etcd/join").After = []string{"node/cp-4/etcd/join", "node/cp-5/inspect"}
			}
		}},
		{"a second member stops while one is down", etcdKeepsQuorum, func(w *World, f *File) func(*Plan) {
			w.Machine("cp-3").StopUnit("etcd.service")
			return doing(w, "node/cp-3/etcd", "cp-2", "stop", "etcd.service")
		}},
		{"a member's data is set aside", etcdNeverEmpty, func(w *World, _ *File) func(*Plan) {
			w.Machine("cp-3").StopUnit("etcd.service")
			return doing(w, "node/cp-3/etcd", "cp-3", "set-aside")
		}},
		{"two workers are drained together", maxUnavailable, func(_ *World, f *File) func(*Plan) {
			f.Version = "1.36"
			return together("node/work-1/drain", "node/work-2/drain")
		}},
		{"a kubelet is upgraded first", versionSkew, func(_ *World, f *File) func(*Plan) {
			f.Version = "1.36"
			return skipping("node/cp-3/kube-apiserver")
		}},
		{"a stamp before health", stampAfterHealth, func(w *World, _ *File) func(*Plan) {
			w.Machine("work-1").StopUnit("kubelet.service")
			return doing(w, "node/work-1/kubelet", "work-1", "stamp", "kubelet", "revision", "", "")
		}},
		{"a step restarts another node's service", withinThePlan, func(w *World, f *File) func(*Plan) {
			setFlag(f, "scheduler")
			return doing(w, "node/cp-1/kube-scheduler", "cp-2", "install", "kube-apiserver", "kube-apiserver.service", "", "true")
		}},
		{"a Node has another's pod range", validPodRanges, func(w *World, f *File) func(*Plan) {
			w.latestEtcd().Data.Nodes["work-2"].Spec.PodCIDR = w.Node("work-1").Spec.PodCIDR
			f.Pool("work").Count = 3
			return skipping()
		}},
		{"planning writes", planOnlyReads, func(w *World, _ *File) func(*Plan) {
			return func(*Plan) { _ = storage{w.run}.Put("note", nil) }
		}},
		{"a step panics", noPanic, func(_ *World, f *File) func(*Plan) {
			setFlag(f, "scheduler")
			return func(p *Plan) { p.edit("cluster/ready").Run = func(context.Context) error { panic("on purpose") } }
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			f := HighlyAvailable(Local, Plain)
			w := New(t, f.String())
			create(w)
			spoil := test.spoil(w, f)
			w.SetFile(f.String())
			command := Apply()
			command.tamper = func(p *plan.Plan) { spoil(&Plan{p, t}) }
			w.execute(&run{command: command})
			if !slices.ContainsFunc(w.violations, func(v violation) bool { return v.invariant == test.broken }) {
				w.fatalf("this has not been reported as broken: %s", test.broken)
			}
		})
	}
}

func TestAReplacementMayTouchOnlyWhatItLists(t *testing.T) {
	step := &plan.Step{
		ID: "replace:node/cp-1/replace", Stage: "replace", Node: "cp-1",
		Changes: []plan.Change{{Action: plan.Restart, Subject: "kube-apiserver on cp-2"}},
	}
	assert.Check(t, showsService(step, "cp-2", "kube-apiserver"))
	assert.Check(t, !showsService(step, "cp-2", "etcd"))
	assert.Check(t, !showsService(step, "cp-3", "kube-apiserver"))
}

// failureRecorder notes a failure, and lets the test go on.
type failureRecorder struct {
	testing.TB
	failed bool
}

func (r *failureRecorder) Fatalf(string, ...any) { r.failed = true }
func (r *failureRecorder) Errorf(string, ...any) { r.failed = true }

func TestAssertOrder(t *testing.T) {
	steps := []plan.Step{{ID: "a"}, {ID: "b", After: []string{"a"}}, {ID: "c", After: []string{"b"}}, {ID: "apart"}}
	fails := func(first string, rest ...string) bool {
		recorder := &failureRecorder{TB: t}
		(&Plan{&plan.Plan{Steps: steps}, recorder}).AssertOrder(first, rest...)
		return recorder.failed
	}
	assert.Check(t, !fails("a", "c"))
	assert.Check(t, fails("c", "a"))
	assert.Check(t, fails("a", "apart"))
	assert.Check(t, fails("missing", "c"))
	assert.Check(t, fails("a", "missing"))
}

func TestAKilledRunHasNoFurtherEffect(t *testing.T) {
	w := New(t, Small(Cloud, Plain).String())
	assert.Assert(t, w.Try(Apply().KilledIn("cluster/state", 0)).Killed)
	assert.Check(t, w.State() == nil)
	assert.Check(t, len(w.Machines()) == 0)
}

func TestARestoreOverwritesTheCopiesOfALostState(t *testing.T) {
	w := New(t, Small(Hosts, Plain).String())
	create(w)
	backup := w.Backup()
	w.LoseState()
	_, err := w.TryPlan()
	assert.ErrorContains(t, err, "state is lost")
	w.Do(Restore(backup))
	w.AssertSettled()
}
