package node

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/host"
)

//go:embed processes.sh
var processesScript string

// tick is the unit of a process's start time in /proc.
const tick = 10 * time.Millisecond

// Process is one look at a program that should run for good.
type Process struct {
	// PID is 0 if it is not running.
	PID int
	// Age is how long it has been running.
	Age time.Duration
	// Restarts counts how often systemd or the kubelet has started it again. It is negative if neither counts.
	Restarts int

	born int64
	boot string
}

// Processes holds them by the names that Service.Daemons gives.
type Processes map[string]Process

// Daemons names the service's long-running processes: its own first, as a unit or a static pod, and then its parts.
func (s *Service) Daemons() []string {
	var names []string
	if own := s.ownDaemon(); own != "" {
		names = append(names, own)
	}
	return slices.Concat(names, slices.Sorted(maps.Keys(s.Parts)), s.Watches)
}

// ownDaemon names the service's pod or long-running unit.
// It is empty for a service that is only files, or whose unit runs once.
func (s *Service) ownDaemon() string {
	switch {
	case s.Pod != "":
		return s.Name
	case s.Probe != "" || s.Check != nil || s.Parts != nil:
		return s.Unit
	}
	return ""
}

func daemonsOf(services []Service) []string {
	var names []string
	for i := range services {
		names = append(names, services[i].Daemons()...)
	}
	return names
}

// ReadProcesses looks at the daemons of all the services with one command.
func ReadProcesses(ctx context.Context, conn host.Conn, services ...Service) (Processes, error) {
	return readProcesses(ctx, conn, daemonsOf(services))
}

func readProcesses(ctx context.Context, conn host.Conn, names []string) (Processes, error) {
	if len(names) == 0 {
		return nil, nil
	}
	out, err := host.Output(ctx, conn, host.Script("processes", processesScript+`processes "$@"`, names...))
	if err != nil {
		return nil, err
	}
	processes, err := parseProcesses(out)
	if err == nil && len(processes) < len(names) {
		return nil, errors.New("systemd does not answer")
	}
	return processes, err
}

func parseProcesses(out string) (Processes, error) {
	processes := Processes{}
	for line := range strings.Lines(out) {
		if !strings.HasPrefix(line, "process ") {
			continue
		}
		var p Process
		var now int64
		var name string
		if _, err := fmt.Sscanf(line, "process %d:%d:%d:%d:%s %s", &p.PID, &p.born, &now, &p.Restarts, &p.boot, &name); err != nil {
			return nil, fmt.Errorf("reading %q: %w", strings.TrimSpace(line), err)
		}
		if p.Running() {
			p.Age = time.Duration(now-p.born) * tick
		}
		processes[name] = p
	}
	return processes, nil
}

// Running reports whether there is such a process.
func (p Process) Running() bool { return p.PID != 0 }

func (p Process) same(other Process) bool { return p.PID == other.PID && p.born == other.born }
