package cloud

import (
	"context"
	"net/http"

	"slipway/internal/host"
	"slipway/internal/infra"
)

// Contact is the work on a new machine. The target pins the host key that is expected at that moment.
type Contact interface {
	// Greet waits for the first boot to end, has the machine make a host key of its own, and returns the public half.
	Greet(ctx context.Context, target host.Target) (hostKey string, _ error)
	// Switch returns once the machine serves that key, which it may already do.
	Switch(ctx context.Context, target host.Target, hostKey string) error
}

// Options are the provider's ways out. The zero value is the real ones.
type Options struct {
	Transport http.RoundTripper
	Contact   Contact
}

// New contacts nothing.
func New(cluster infra.Cluster, driver func(Account) Driver, options Options) infra.Provider {
	panic("coming in the next commit")
}
