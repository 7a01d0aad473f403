package node

import (
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"strings"

	"slipway/internal/host"
)

// Observed is what a machine holds, as far as a set of services is concerned. The zero value is a blank machine.
type Observed struct {
	// Overrides are drop-in files that change the services' units.
	Overrides []string
	// Processes are those of the services' daemons.
	Processes Processes

	files    map[string]fileState
	units    map[string]unitState
	records  map[string]record
	data     map[string]bool
	dangling map[string]bool
	restarts map[string]string
	faults   map[string][]string
	// images is nil when containerd could not be asked.
	images map[string]bool
}

type fileState struct {
	digest string
	mode   fs.FileMode
	owner  int
	// content is read only for a file that differs and may be shown.
	content string
}

type unitState struct {
	state   string
	enabled bool
}

type record struct {
	revision string
	paths    []string
}

// Blank reports whether slipway has written no service on the machine.
func (o *Observed) Blank() bool { return len(o.records) == 0 }

// Running reports whether the service's unit is active, or its pod has a manifest.
func (o *Observed) Running(s *Service) bool {
	return o.UnitState(s) == "active" || o.files[s.Pod].digest != ""
}

// UnitState is systemd's word for the state of the service's unit.
func (o *Observed) UnitState(s *Service) string { return o.units[s.Unit].state }

// HoldsData reports whether the service's Data is there.
func (o *Observed) HoldsData(s *Service) bool { return o.data[s.Data] }

// Faults returns what the service's FaultScript has printed.
func (o *Observed) Faults(s *Service) []string { return o.faults[s.Name] }

// Observe reads the machine with one command, and changes nothing on it.
func Observe(ctx context.Context, conn host.Conn, services []Service) (*Observed, error) {
	var questions strings.Builder
	ask := func(kind, digest, name string) { fmt.Fprintln(&questions, kind, digest, name) }
	ask("masked", "-", CopyPath)
	ask("text", "-", serialPath)
	ask("text", "-", revisionPath)
	for _, s := range services {
		for _, f := range s.Files {
			if f.Masked != "" {
				ask("masked", "-", f.Path)
			} else {
				ask("text", f.digest(), f.Path)
			}
		}
		for _, p := range s.Programs {
			ask("program", "-", p.Path)
		}
		if s.Unit != "" {
			ask("unit", "-", s.Unit)
		}
		if s.Pod != "" {
			ask("masked", "-", s.Pod)
		}
		if s.FaultScript != "" {
			ask("faults", s.Name, s.FaultScript)
		}
		if s.Data != "" {
			ask("data", "-", s.Data)
			ask("link", "-", DataLink)
		}
		for _, input := range s.Inputs {
			ask("data", "-", input.Path)
			ask("data", "-", keptDir+input.Path)
		}
		for _, c := range s.Checkpoints {
			ask("text", "-", c.Path)
			ask("masked", "-", c.note().Path)
		}
		if len(s.Images)+len(s.Pulls) > 0 {
			ask("images", "-", "-")
		}
	}
	observe := script("observe", processesScript+"(processes \"$@\")\n"+observeScript, daemonsOf(services)...)
	observe.Name = "observe"
	out, err := host.Output(ctx, conn, observe.Reading(strings.NewReader(questions.String())))
	if err != nil {
		return nil, err
	}
	return parseObserved(out)
}

func parseObserved(out string) (*Observed, error) {
	o := &Observed{
		files: map[string]fileState{}, units: map[string]unitState{}, records: map[string]record{},
		data: map[string]bool{}, dangling: map[string]bool{}, faults: map[string][]string{},
	}
	for line := range strings.Lines(out) {
		// Anything else is chatter from the login's start-up files.
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3); len(fields) == 3 {
			if err := o.learn(fields[0], fields[1], fields[2]); err != nil {
				return nil, fmt.Errorf("reading the %s of %s: %w", fields[0], fields[2], err)
			}
		}
	}
	var err error
	o.Processes, err = parseProcesses(out)
	return o, err
}

func (o *Observed) learn(kind, value, name string) (err error) {
	file := o.files[name]
	unit := o.units[name]
	rec := o.records[value]
	switch kind {
	case "digest":
		file.digest = value
		o.files[name] = file
	case "mode":
		_, err = fmt.Sscanf(value, "%o:%d", &file.mode, &file.owner)
		o.files[name] = file
	case "content":
		var content []byte
		content, err = base64.StdEncoding.DecodeString(strings.TrimPrefix(value, "="))
		file.content = string(content)
		o.files[name] = file
	case "state":
		unit.state = value
		o.units[name] = unit
	case "enabled":
		unit.enabled = true
		o.units[name] = unit
	case "override":
		o.Overrides = append(o.Overrides, name)
	case "wrote":
		rec.paths = append(rec.paths, name)
		o.records[value] = rec
	case "revision":
		rec.revision = name
		o.records[value] = rec
	case "data":
		o.data[name] = true
	case "dangling":
		o.dangling[name] = true
	case "fault":
		o.faults[value] = append(o.faults[value], name)
	case "images":
		o.images = map[string]bool{}
	case "image":
		if o.images != nil {
			o.images[name] = true
		}
	}
	return err
}
