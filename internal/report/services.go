package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fail"
	"slipway/internal/health"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/wait"
)

// condition is the way in which a service fails.
type condition int

const (
	// stopped is a unit that nothing will start, or a static pod with no manifest.
	stopped condition = iota
	// crashing is one that keeps exiting, or cannot start.
	crashing
	// unresponsive is one that fails its probe.
	unresponsive
)

// failure is a service that does not work.
type failure struct {
	service   *node.Service
	condition condition
	symptom   error
	// daemon is the unit or static pod whose log tells why.
	daemon string
	// altered describes the service's files that are not as apply writes them.
	altered []string
}

// hasOwnCause reports whether the service would fail even if all that it depends on worked.
func (f failure) hasOwnCause() bool { return f.condition == stopped || len(f.altered) > 0 }

// findFailures looks at each of the node's services. altered is the result of alteredFiles.
func findFailures(ctx context.Context, installer node.Installer, n *model.Node, altered map[string][]string) []failure {
	all := n.ServicesWhere(func(*node.Service) bool { return true })
	failures, _ := wait.Map(all, func(s *node.Service) (failure, error) {
		f := failure{service: s, daemon: cmp.Or(s.Unit, s.Name), altered: altered[s.Name]}
		f.condition, f.symptom = examine(ctx, installer, n.Seen, s)
		if death, ok := errors.AsType[*node.DeathError](f.symptom); ok {
			f.daemon = death.Daemon
			f.symptom = errors.New(fail.Headline(f.symptom))
		}
		return f, nil
	})
	return slices.DeleteFunc(failures, func(f failure) bool { return f.symptom == nil })
}

// examine returns how the service fails, and the symptom. That is nil if it works, and the condition then means nothing.
func examine(ctx context.Context, installer node.Installer, seen *node.Observed, s *node.Service) (condition, error) {
	state := seen.UnitState(s)
	switch {
	case state == "inactive":
		return stopped, fmt.Errorf("%s is inactive", s.Unit)
	case s.Pod != "" && !seen.Running(s):
		return stopped, fmt.Errorf("the static pod %s has no manifest at %s", s.Name, s.Pod)
	}
	if crash := installer.Crashing(ctx, []node.Service{*s}, seen.Processes)[s.Name]; crash != nil {
		return crashing, crash
	}
	switch {
	case state == "failed":
		return stopped, fmt.Errorf("%s has failed", s.Unit)
	case s.Unit != "" && !seen.Running(s):
		return crashing, fmt.Errorf("%s has not started: it is %s", s.Unit, state)
	}
	if err := health.Probe(ctx, installer, s); err != nil {
		return unresponsive, fmt.Errorf("%s fails its health check: %w", s.Name, err)
	}
	return unresponsive, nil
}

// alteredFiles describes, for each service by name, the files and programs that apply would write.
func alteredFiles(n *model.Node, st *record.State) map[string][]string {
	altered := map[string][]string{}
	for _, delta := range node.Compare(n.Services, n.Seen, st.Verified) {
		name := delta.Service.Name
		for _, change := range delta.Changes {
			switch {
			case !strings.HasPrefix(change.Subject, "/"):
			case change.Action == plan.Create:
				altered[name] = append(altered[name], change.Subject+" is missing")
			case change.Action == plan.Update:
				altered[name] = append(altered[name], change.Subject+" is not what apply writes")
			}
		}
	}
	return altered
}

// withAltered adds the first few altered files to a symptom, and advises apply.
func withAltered(symptom error, altered []string) error {
	const most = 3
	if len(altered) > most {
		altered = append(altered[:most:most], fmt.Sprintf("%d more files differ", len(altered)-most))
	}
	return fail.Unhealthy.Errorf("%w; %s", symptom, strings.Join(altered, "; ")).Then(runApply)
}

// explain gives the failure its log line, its likely cause and the way out.
func (f failure) explain(ctx context.Context, installer node.Installer, n *model.Node) error {
	// The log of a process that still runs, or that was told to stop, is full of errors that ended nothing.
	hasEnded := f.condition == crashing || n.Seen.UnitState(f.service) == "failed"
	cannotStart := f.isPodWithNoProcess(n) && len(f.altered) == 0
	line := ""
	if hasEnded || cannotStart {
		line = node.WhyEnded(ctx, installer.Conn, f.daemon)
	}
	return withLogLine(f.advise(n, line), line)
}

func (f failure) isPodWithNoProcess(n *model.Node) bool {
	return f.condition == unresponsive && f.service.Unit == "" && !n.Seen.Processes[f.daemon].Running()
}

var portInUse = regexp.MustCompile(`:(\d+): bind: address already in use`)

func (f failure) advise(n *model.Node, logLine string) error {
	problem := fail.Unhealthy.Errorf("%w", f.symptom)
	unit := f.service.Unit
	port := portInUse.FindStringSubmatch(logLine)
	override := slices.IndexFunc(n.Seen.Overrides, func(path string) bool { return strings.Contains(path, "/"+unit+".d/") })
	switch {
	case len(f.altered) > 0:
		return withAltered(f.symptom, f.altered)
	case f.condition == stopped:
		return problem.Then("%s, which starts it", runApply)
	case port != nil:
		return fail.Unhealthy.Errorf("%w; another program holds port %s", f.symptom, port[1]).
			Then("stop that program, which %s names", onNode(n.Name, "ss -lntup sport = :"+port[1]))
	case f.condition == crashing && override >= 0:
		path := n.Seen.Overrides[override]
		setAside := fmt.Sprintf("mv %s %s && systemctl daemon-reload && systemctl restart %s", fail.Quote(path), fail.Quote(path+".off"), unit)
		return fail.Unhealthy.Errorf("%w; %s, which is not slipway's, overrides it", f.symptom, path).
			Then("unless the log line names another cause, set that file aside with %s", onNode(n.Name, setAside))
	case f.condition == crashing || f.isPodWithNoProcess(n):
		return problem.Then(correctLogLine)
	case unit != "":
		return problem.Then("restart it with %s", restartUnit(n.Name, unit))
	}
	// The kubelet starts the pod again.
	return problem.Then("restart it with %s", onNode(n.Name, fmt.Sprint("kill -KILL ", n.Seen.Processes[f.daemon].PID)))
}

func restartUnit(name, unit string) string { return onNode(name, "systemctl restart "+unit) }
