package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"slipway/test/suite"
)

// resultsDir holds the record of passes and each job's last log, under the repository's root.
const resultsDir = "bin/test-results"

type runner struct {
	root                    string
	makeCommand, e2eCommand []string
	out                     io.Writer

	// These come from the command line, whose help describes them.
	tier                  suite.Tier
	pattern               string
	resume, verbose, list bool
	targets, readDocs     []string
	testFlags             []string
}

// tally is what a run has done so far.
type tally struct {
	passed, passedEarlier int
	failed                []string
	// earlierTime is what the jobs that passed earlier took then.
	earlierTime time.Duration
	// sourceChanged is set once a pass could not be recorded, because the source had been edited.
	sourceChanged bool
}

func (r *runner) run(ctx context.Context) error {
	began := time.Now()
	// The source is read before anything is built from it, so that an edit during the build is noticed.
	source, err := readSource(ctx, r.root, r.testFlags)
	if err != nil {
		return err
	}
	err = r.build(ctx, slices.Concat(r.makeCommand, []string{"prepare"}))
	if err != nil {
		return err
	}
	cases, err := r.findCases(ctx)
	if err != nil {
		return err
	}
	if r.list {
		r.printCases(cases)
		return nil
	}
	jobs, err := r.jobs(cases)
	if err != nil {
		return err
	}
	var t tally
	jobs, err = r.leaveOutPassed(jobs, source, &t)
	if err != nil {
		return err
	}
	err = r.buildNeeds(ctx, jobs)
	if err != nil {
		return err
	}
	r.printLine("ok", time.Since(began), "downloads and builds")

	err = r.runJobs(ctx, jobs, source, &t)
	r.printTotal(t, len(jobs), time.Since(began))
	return errors.Join(err, t.verdict())
}

func (t tally) verdict() error {
	switch {
	case len(t.failed) > 0:
		return fmt.Errorf("failed: %s", strings.Join(t.failed, ", "))
	case t.sourceChanged:
		return errors.New("the source changed during the run, so its results are not those of one tree\nnext: run this again")
	}
	return nil
}

// leaveOutPassed returns the jobs that have yet to pass on this source. Unless the run resumes, that is all of them.
func (r *runner) leaveOutPassed(jobs []job, source source, t *tally) ([]job, error) {
	if !r.resume {
		return jobs, nil
	}
	passes, err := readPasses(r.passesPath())
	if err != nil {
		return nil, err
	}
	var pending []job
	for _, j := range jobs {
		index := slices.IndexFunc(passes, func(p pass) bool {
			return p.Job == j.name && p.Source == source.digestFor(j) && p.UpTo >= r.tier
		})
		if index < 0 {
			pending = append(pending, j)
			continue
		}
		t.passedEarlier++
		t.earlierTime += passes[index].Took
		r.printLine("earlier", passes[index].Took, j.name)
	}
	return pending, nil
}

// buildNeeds builds each need once. It comes before the jobs, so that only the start of a run uses the network.
func (r *runner) buildNeeds(ctx context.Context, jobs []job) error {
	var needs []suite.Need
	for _, j := range jobs {
		needs = append(needs, j.needs...)
	}
	slices.Sort(needs)
	for _, need := range slices.Compact(needs) {
		err := r.build(ctx, r.makeArgv(string(need)))
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) build(ctx context.Context, argv []string) error {
	err := r.execute(ctx, argv, r.out)
	if err != nil {
		return fmt.Errorf("make %s: %w", argv[len(argv)-1], err)
	}
	return nil
}

// runJobs goes on past a failed case. It stops at a failed target, whose fix would void what the cases show.
func (r *runner) runJobs(ctx context.Context, jobs []job, source source, t *tally) error {
	err := os.MkdirAll(filepath.Join(r.root, resultsDir), 0o755)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		began := time.Now()
		output, upTo, err := r.runJob(ctx, j)
		took := time.Since(began)
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted during %s", j.name)
		}
		if err != nil {
			t.failed = append(t.failed, j.name)
			r.printFailure(j, took, output, err)
			if !j.isCase {
				return nil
			}
			continue
		}
		t.passed++
		r.printLine("ok", took, j.name)
		err = r.record(ctx, j, pass{Job: j.name, Source: source.digestFor(j), UpTo: upTo, Took: took}, t)
		if err != nil {
			return err
		}
	}
	return nil
}

// runJob returns the job's output and, if it passed, the last tier for which that holds.
func (r *runner) runJob(ctx context.Context, j job) (string, suite.Tier, error) {
	log, err := os.Create(r.logPath(j))
	if err != nil {
		return "", 0, err
	}
	var output bytes.Buffer
	writers := []io.Writer{log, &output}
	if r.verbose {
		writers = append(writers, r.out)
	}
	err = r.execute(ctx, j.argv, io.MultiWriter(writers...))
	err = errors.Join(err, log.Close())
	if err != nil || !j.isCase {
		return output.String(), suite.Exhaustive, err
	}
	upTo, err := suite.PassedUpTo(output.String(), j.name)
	return output.String(), upTo, err
}

// record saves a pass, unless a pattern may have left steps out or the source is no longer what was built.
func (r *runner) record(ctx context.Context, j job, p pass, t *tally) error {
	if r.pattern != "" {
		return nil
	}
	now, err := readSource(ctx, r.root, r.testFlags)
	if err != nil {
		return err
	}
	if now.digestFor(j) != p.Source {
		t.sourceChanged = true
		return nil
	}
	return appendPass(r.passesPath(), p)
}

// execute runs a command to its end. An interrupted one is not killed, so that it can destroy its clusters.
func (r *runner) execute(ctx context.Context, argv []string, output io.Writer) error {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = r.root
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd.Run()
}

func (r *runner) passesPath() string { return filepath.Join(r.root, resultsDir, "passed.jsonl") }

var unsafeInFileName = regexp.MustCompile(`[^\w.]+`)

func (r *runner) logPath(j job) string {
	return filepath.Join(r.root, resultsDir, unsafeInFileName.ReplaceAllString(j.name, "-")+".log")
}
