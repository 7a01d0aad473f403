package base

import (
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
)

// These say when each control-plane component may start, how its health shows and what its restart costs,
// whether it runs as a unit or as a pod.

// The ports on which the leader-elected components serve their health.
const (
	ControllerManagerPort = 10257
	SchedulerPort         = 10259
)

// EtcdRole is the outline of an etcd member's service.
func EtcdRole(c *distro.Cluster) node.Service {
	disruption := "one etcd member is away for a few seconds; the others keep quorum"
	if len(c.With(config.Etcd)) < 3 {
		disruption = "etcd loses quorum, so the API is away for a few seconds"
	}
	// A full member must count as healthy, or none could be restarted with a larger quota. status reports the alarm.
	return node.Service{Probe: EtcdMetricsURL + "/health?exclude=NOSPACE", Data: EtcdWAL, Disruption: disruption}
}

// APIServerRole is the outline of an API server's service.
func APIServerRole(c *distro.Cluster) node.Service {
	disruption := "clients move to the other API servers"
	if len(c.With(config.ControlPlane)) == 1 {
		disruption = "the API is away for a few seconds; pods keep running"
	}
	return node.Service{Needs: []string{distro.Etcd}, Probe: "https://" + LocalAPI(c) + "/readyz", Disruption: disruption}
}

// LeaderElectedRole is the outline of the controller manager's or the scheduler's service.
func LeaderElectedRole(port int) node.Service {
	return node.Service{
		After:      []string{distro.APIServer},
		Probe:      HTTPS("127.0.0.1", port) + "/healthz",
		Disruption: "if this is the leader, its work pauses for up to 15 s",
	}
}
