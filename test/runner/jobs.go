package main

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"slipway/test/suite"
)

// job is a make target or an end-to-end case.
type job struct {
	name string
	argv []string
	// isCase is false for a make target.
	isCase    bool
	needs     []suite.Need
	readsDocs bool
}

// jobs returns the targets, and then the cases of the runner's tier.
func (r *runner) jobs(cases []suite.Case) ([]job, error) {
	var jobs []job
	for _, target := range r.targets {
		jobs = append(jobs, job{name: "make " + target, argv: r.makeArgv(target), readsDocs: slices.Contains(r.readDocs, target)})
	}
	for _, c := range cases {
		if c.Tier <= r.tier {
			jobs = append(jobs, r.caseJob(c))
		}
	}
	switch {
	case len(cases) == 0:
		return nil, fmt.Errorf("no case matches %q\nnext: run make test-list to see them", r.pattern)
	case len(jobs) == len(r.targets):
		return nil, fmt.Errorf("%s is not in the tier %s\nnext: add TIER=%s", cases[0].Name, r.tier, cases[0].Tier)
	}
	return jobs, nil
}

func (r *runner) caseJob(c suite.Case) job {
	pattern := r.pattern
	if pattern == "" {
		pattern = exactPattern(c.Name)
	}
	timeout := "1h"
	if c.Tier == suite.Exhaustive {
		timeout = "8h" // for the fault chains
	}
	return job{
		name:   c.Name,
		argv:   r.e2eArgv("-tier", r.tier.String(), "-case", c.Name, "-test.run", pattern, "-test.timeout", timeout),
		isCase: true,
		needs:  c.Needs,
		// The packages hold the documentation, and their test follows the quick start.
		readsDocs: slices.Contains(c.Needs, suite.Packages),
	}
}

// exactPattern returns the -test.run pattern that matches one test and no other.
func exactPattern(name string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
}

// makeArgv does not prepare again, since the runner has done that once for all jobs.
func (r *runner) makeArgv(target string) []string {
	return slices.Concat(r.makeCommand, []string{"-o", "prepare", "-o", "test-tools", "-o", "test-programs", target})
}

func (r *runner) e2eArgv(flags ...string) []string {
	return slices.Concat(r.e2eCommand, flags, r.testFlags)
}

// findCases returns the cases of every tier that match the pattern. It fails if any test declares no case.
func (r *runner) findCases(ctx context.Context) ([]suite.Case, error) {
	output, listErr := r.listCases(ctx, "")
	cases, err := suite.ParseCases(output)
	if err != nil {
		return nil, err
	}
	undeclared := suite.Undeclared(output, cases)
	if len(undeclared) > 0 {
		return nil, fmt.Errorf("no target would run %s\nnext: begin each with runsIn", strings.Join(undeclared, ", "))
	}
	if listErr != nil || r.pattern == "" {
		return cases, listErr
	}
	output, err = r.listCases(ctx, r.pattern)
	if err != nil {
		return nil, err
	}
	return suite.ParseCases(output)
}

func (r *runner) listCases(ctx context.Context, pattern string) (string, error) {
	var output bytes.Buffer
	err := r.execute(ctx, r.e2eArgv("-list-cases", "-test.run", pattern), &output)
	if err != nil {
		err = fmt.Errorf("listing the cases: %w\n%s", err, &output)
	}
	return output.String(), err
}
