package cloud

import (
	"slipway/internal/host"
	"slipway/internal/infra"
)

// Locate says where the observation's Conn would dial.
func Locate(observation infra.Observation, machine string) (host.Target, error) {
	return observation.(*observed).locate(machine)
}
