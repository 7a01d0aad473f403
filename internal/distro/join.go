package distro

import (
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/hostinfo"
	"slipway/internal/node"
)

// A worker that has joined by itself publishes these on its Node, for slipway to adopt it by.
const (
	PoolAnnotation    = "slipway/pool"
	HostKeyAnnotation = "slipway/host-key"
)

// JoinUnit is what a worker's first boot starts.
const JoinUnit = "slipway-join.service"

// Unadopted keeps pods off a worker that has no routes to the others yet.
func Unadopted() config.Taint { return config.Taint{Key: "slipway/unadopted", Effect: "NoSchedule"} }

// Joining says how workers join by themselves.
type Joining struct {
	// Groups are those that a join token grants.
	Groups []string
	// Command, if set, returns the distribution's own command for joining. The pin is that of the cluster CA.
	Command func(token, pin string) []string
	// Files returns what a blank machine needs, JoinUnit among it. The token is the only secret there.
	Files func(JoinRequest) ([]node.File, error)
}

// JoinRequest asks for the files with which one pool's machines join, for as long as the token lasts.
type JoinRequest struct {
	Pool *config.Pool
	// Expected is what the machines are taken to be.
	Expected hostinfo.Facts
	Token    string
	Expires  time.Time
	// Digest returns the SHA-256 that a download must have.
	Digest func(artifact.Ref) (string, error)
}
