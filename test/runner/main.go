// Command runner runs make targets and then end-to-end cases, one at a time, and prints the time of each.
// It asks the end-to-end tests which cases there are, builds what those need, and records what passes.
// The Makefile starts it in the repository's root. See docs/testing.md.
//
//	runner [FLAG...] [-- FLAG FOR THE TESTS...]
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"slipway/test/suite"
)

func main() {
	r := runner{root: ".", makeCommand: []string{"make", "--no-print-directory"}, e2eCommand: []string{"scripts/e2e"}, out: os.Stdout}
	flag.TextVar(&r.tier, "tier", suite.Quick, "run the cases of this `tier`: quick, full or exhaustive")
	flag.StringVar(&r.pattern, "run", "", "run only what matches this `pattern`, as go test does, and record nothing")
	flag.BoolVar(&r.resume, "resume", false, "leave out what has passed on the same source")
	flag.BoolVar(&r.verbose, "v", false, "show all output as it comes, and not only that of failures")
	flag.BoolVar(&r.list, "list", false, "print the cases with their tiers and needs, and run none")
	targets := flag.String("targets", "", "make `targets` to run before the cases, separated by spaces")
	readDocs := flag.String("read-docs", "", "those `targets` whose result depends on the documentation")
	flag.Parse()
	r.targets = strings.Fields(*targets)
	r.readDocs = strings.Fields(*readDocs)
	r.testFlags = flag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := r.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "runner:", err)
		os.Exit(1)
	}
}
