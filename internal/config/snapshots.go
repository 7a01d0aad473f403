package config

import "time"

// Snapshots schedules snapshots on each etcd node's own disk.
type Snapshots struct {
	Every Duration `json:"every" jsonschema:"required" jsonschema_description:"The time between two snapshots, such as 6h; at least 10s."`
	Keep  int      `json:"keep" jsonschema:"required,minimum=1,maximum=1000" jsonschema_description:"How many each node keeps."`
}

func (s *Snapshots) check(r *report) {
	if s != nil && r.given("snapshots.every") && s.Every.Duration < 10*time.Second {
		r.reject("snapshots.every", "must be at least 10s")
	}
}
