package node

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/plan"
)

// Delta is the work that brings one service to its wanted state.
type Delta struct {
	Service *Service
	// Changes describes the work; it is empty when there is none.
	Changes []plan.Change
	// Fresh is set when slipway has never written this service on the machine.
	Fresh bool
	// Retired is set for a service that the machine has and should not. Its Service is only a name.
	Retired bool
	// Serving is for the caller to set if the service is healthy now. A change that fails is then rolled back.
	Serving bool
	// OneWay is for the caller to set if the old program may not open the new one's data. It is then not rolled back.
	OneWay bool
	// BeforeStart is for the caller to set, to work that needs the files in place. The unit may still be running.
	BeforeStart func(context.Context) error

	Programs []Program
	Images   []artifact.Ref
	Pulls    []artifact.Ref
	files    []File
	obsolete []string
	// stale are the checkpoints to remove.
	stale []string
}

const unfinished = "not yet seen healthy on these files"

// Genuine reports whether a digest is one that slipway has verified for the artifact.
type Genuine func(ref artifact.Ref, digest string) bool

// Compare returns a Delta for each service, in order, and then one for each that has been retired.
func Compare(services []Service, seen *Observed, genuine Genuine) []Delta {
	var wanted []string
	for i := range services {
		wanted = append(wanted, services[i].Paths()...)
	}
	deltas := make([]Delta, len(services))
	for i := range services {
		s := &services[i]
		rec, known := seen.records[s.Name]
		d := Delta{Service: s, Fresh: !known}
		d.comparePrograms(seen, genuine)
		d.compareFiles(seen)
		made, stamped := strings.CutPrefix(rec.revision, s.Revision())
		d.compareImages(seen, stamped, rec.revision != "")
		for _, path := range rec.paths {
			if !slices.Contains(wanted, path) {
				d.obsolete = append(d.obsolete, path)
				d.note(plan.Change{Action: plan.Delete, Subject: path})
			}
		}
		for _, fault := range seen.Faults(s) {
			d.note(plan.Change{Action: plan.Update, Subject: "live state", Detail: fault})
		}
		if s.Pod != "" {
			d.comparePod(seen, stamped, made)
		} else {
			d.compareUnit(seen, stamped)
		}
		for _, name := range slices.Sorted(maps.Keys(seen.restarts)) {
			if s.Is(name) && len(d.Changes) == 0 {
				d.note(plan.Change{Action: plan.Restart, Subject: cmp.Or(s.Unit, "static pod "+s.Name), Detail: seen.restarts[name]})
			}
		}
		d.compareCheckpoints(seen)
		d.comparePulls(seen)
		deltas[i] = d
	}
	return append(deltas, retired(services, seen, wanted)...)
}

func (d *Delta) note(change plan.Change) { d.Changes = append(d.Changes, change) }

func (d *Delta) comparePrograms(seen *Observed, genuine Genuine) {
	for _, p := range d.Service.Programs {
		have, exists := seen.files[p.Path]
		change := plan.Change{Action: plan.Update, Subject: p.Path, Detail: p.Ref.String(), Basis: have.digest}
		switch {
		case !exists:
			change.Action = plan.Create
		case !genuine(p.Ref, have.digest):
		case have.permissionsAgainst(programMode) != "":
			change.Detail = have.permissionsAgainst(programMode)
		default:
			continue
		}
		d.Programs = append(d.Programs, p)
		d.note(change)
	}
}

func (d *Delta) compareFiles(seen *Observed) {
	for _, f := range d.Service.Files {
		have, exists := seen.files[f.Path]
		change := plan.Change{Action: plan.Update, Subject: f.Path, Detail: f.Masked, Basis: have.digest + f.digest()}
		if !exists {
			change.Action = plan.Create
		}
		switch {
		case have.digest == f.digest():
			change.Detail = have.permissionsAgainst(f.Mode)
			if change.Detail == "" {
				continue
			}
		case f.Masked == "":
			describeContent(&change, have, f)
		}
		d.files = append(d.files, f)
		d.note(change)
	}
}

func (f fileState) permissionsAgainst(want fs.FileMode) string {
	switch {
	case f.mode != want:
		return fmt.Sprintf("mode %04o, should be %04o", uint32(f.mode), uint32(want))
	case f.owner != 0:
		return fmt.Sprintf("owned by user %d, should be root", f.owner)
	}
	return ""
}

func (d *Delta) compareImages(seen *Observed, stamped, finished bool) {
	for _, image := range d.Service.Images {
		// While containerd is down, the stamp is the only evidence. Without any stamp, an import may be half done.
		if seen.images == nil && !stamped || seen.images != nil && (!finished || !seen.images[image.Image()]) {
			d.Images = append(d.Images, image)
			d.note(plan.Change{Action: plan.Create, Subject: "image " + image.Image()})
		}
	}
}

func (d *Delta) compareUnit(seen *Observed, stamped bool) {
	s := d.Service
	switch {
	case s.Unit == "":
		// A service with nothing in it is listed only so that what it once held is removed.
		if !stamped && len(d.Changes) == 0 && (!d.Fresh || len(s.Paths()) > 0) {
			d.note(plan.Change{Action: plan.Verify, Subject: s.Name, Detail: unfinished})
		}
	case !seen.Running(s):
		change := plan.Change{Action: plan.Start, Subject: s.Unit}
		if !d.Fresh {
			change.Detail = "not running"
		}
		d.note(change)
	case len(d.Changes) > 0:
		d.note(plan.Change{Action: plan.Restart, Subject: s.Unit})
	case !stamped:
		d.note(plan.Change{Action: plan.Restart, Subject: s.Unit, Detail: unfinished})
	case !seen.units[s.Unit].enabled:
		d.note(plan.Change{Action: plan.Restart, Subject: s.Unit, Detail: "disabled, so it would not start at boot"})
	}
}
