package distro

import (
	"slipway/internal/artifact"
	"slipway/internal/config"
)

// VersionRefuser is a Distribution that cannot run some versions together.
type VersionRefuser interface {
	// RefuseVersions takes versions that may still be empty, or a bare minor.
	RefuseVersions(cfg *config.Cluster, versions artifact.Versions) error
}
