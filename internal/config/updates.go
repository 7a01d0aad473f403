package config

import "time"

// Updates says how slipway takes nodes out of service.
type Updates struct {
	MaxUnavailable int      `json:"maxUnavailable,omitempty" jsonschema:"minimum=1,maximum=5000,default=1" jsonschema_description:"How many workers may be drained or restarted at once."`
	DrainTimeout   Duration `json:"drainTimeout,omitzero" jsonschema:"default=10m" jsonschema_description:"How long a drain may wait for a node's pods to leave, and then for their workloads to be ready again."`
	RebootsPaused  bool     `json:"rebootsPaused,omitempty" jsonschema_description:"Holds back slipway reboot, Flatcar's locksmith and update operator, and kured."`
}

func (u Updates) check(r *report) {
	if u.DrainTimeout.Duration < time.Second {
		r.reject("updates.drainTimeout", "must be at least 1s")
	}
}
