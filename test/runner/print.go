package main

import (
	"fmt"
	"strings"
	"time"

	"slipway/test/suite"
)

func (r *runner) printf(format string, args ...any) { _, _ = fmt.Fprintf(r.out, format, args...) }

func (r *runner) printLine(result string, took time.Duration, name string) {
	r.printf("%-7s %8s  %s\n", result, took.Round(time.Second), name)
}

func (r *runner) printFailure(j job, took time.Duration, output string, err error) {
	if !r.verbose {
		r.printf("%s", output)
	}
	r.printLine("FAIL", took, fmt.Sprintf("%s: %v; its log is %s", j.name, err, r.logPath(j)))
}

func (r *runner) printTotal(t tally, jobs int, took time.Duration) {
	notRun := jobs - t.passed - len(t.failed)
	r.printLine("total", took, fmt.Sprintf("%d passed, %d failed, %d not run", t.passed, len(t.failed), notRun))
	if t.passedEarlier > 0 {
		r.printLine("total", took+t.earlierTime, fmt.Sprintf("with the %d that passed earlier", t.passedEarlier))
	}
}

func (r *runner) printCases(cases []suite.Case) {
	for _, c := range cases {
		line := fmt.Sprintf("%-10s  %-48s", c.Tier, c.Name)
		for _, need := range c.Needs {
			line += " " + string(need)
		}
		r.printf("%s\n", strings.TrimSpace(line))
	}
}
