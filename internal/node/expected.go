package node

import (
	"maps"

	"slipway/internal/artifact"
)

// Expected is what a machine will be seen to hold once it runs the services, for planning what comes after that.
func Expected(services []Service) *Observed {
	o := &Observed{files: map[string]fileState{}, units: map[string]unitState{}, records: map[string]record{}, data: map[string]bool{}}
	pulled := map[string]bool{}
	for i := range services {
		s := &services[i]
		made := ""
		if s.Pod != "" {
			made = "expected"
			o.files[s.Pod] = fileState{digest: made}
		}
		for _, f := range s.Files {
			o.files[f.Path] = fileState{digest: f.digest(), mode: f.Mode, content: string(f.Content)}
		}
		for _, p := range s.Programs {
			o.files[p.Path] = fileState{digest: p.Ref.String(), mode: programMode}
		}
		for _, image := range s.Pulls {
			pulled[image.Image()] = true
		}
		if s.Unit != "" {
			o.units[s.Unit] = unitState{state: "active", enabled: true}
		}
		if paths := s.Paths(); len(paths)+len(s.Images)+len(s.Commands) > 0 {
			o.records[s.Name] = record{revision: s.Revision() + made, paths: paths}
		}
		o.data[s.Data] = true
	}
	if len(pulled) > 0 {
		o.images = pulled
	}
	return o
}

// AsExpected is the Genuine that goes with Expected.
func AsExpected(ref artifact.Ref, digest string) bool { return digest == ref.String() }

// Restarting returns the observation with a reason to restart each of the named services, whatever they hold.
func (o *Observed) Restarting(reasons map[string]string) *Observed {
	marked := *o
	marked.restarts = maps.Clone(reasons)
	return &marked
}
