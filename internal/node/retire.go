package node

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/plan"
)

// retired returns a Delta for each recorded service that is not among services. Each comes after all
// the others, which may be taking over its files or its work.
func retired(services []Service, seen *Observed, wanted []string) []Delta {
	var earlier []string
	for i := range services {
		earlier = append(earlier, services[i].Name)
	}
	var deltas []Delta
	for _, name := range slices.Sorted(maps.Keys(seen.records)) {
		if slices.Contains(earlier, name) {
			continue
		}
		d := Delta{Service: &Service{Name: name, Title: name, After: slices.Clone(earlier)}, Retired: true}
		d.note(plan.Change{Action: plan.Delete, Subject: "service " + name})
		for _, path := range seen.records[name].paths {
			if !slices.Contains(wanted, path) {
				d.obsolete = append(d.obsolete, path)
				wanted = append(wanted, path)
				d.note(plan.Change{Action: plan.Delete, Subject: path})
			}
		}
		deltas = append(deltas, d)
		earlier = append(earlier, name)
	}
	return deltas
}

func (in Installer) retire(ctx context.Context, d Delta) error {
	return in.Conn.Run(ctx, script("retire", unitsScript+retireScript, append([]string{d.Service.Name}, d.obsolete...)...))
}
