package config

import "time"

// Snapshots schedules snapshots on each etcd node's own disk.
type Snapshots struct {
	Every    Duration `json:"every,omitzero" jsonschema:"default=6h" jsonschema_description:"The time between two snapshots; at least 10s."`
	Keep     int      `json:"keep,omitempty" jsonschema:"minimum=1,maximum=1000,default=8" jsonschema_description:"How many each node keeps."`
	Disabled bool     `json:"disabled,omitempty" jsonschema_description:"Takes no more snapshots. Those that exist stay."`
}

func (s *Snapshots) fillDefaults(r *report) {
	fill(&s.Keep, 8)
	if !r.given("snapshots.every") {
		s.Every.Duration = 6 * time.Hour
	}
}

func (s Snapshots) check(r *report) {
	if s.Every.Duration < 10*time.Second {
		r.reject("snapshots.every", "must be at least 10s; to take none, set snapshots.disabled to true")
	}
}
