package node

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"slipway/internal/host"
)

const (
	// Marker is the file that names the cluster to which a borrowed host belongs.
	Marker = "/var/lib/slipway/cluster"
	// UFWScript makes slipway's ufw rules those in the file that it is given. Removal gives it an empty one.
	UFWScript = "/etc/slipway/ufw.sh"
	// RemovePodsScript defines, where a service has it, the function of Uninstall that removes the pods and the runtime's data.
	RemovePodsScript = "/etc/slipway/remove-pods.sh"
)

// Claim is a cluster's hold on a host that slipway did not make.
type Claim struct {
	UID string
	// Joined is set where the host is already in the cluster, by its own doing.
	Joined bool
	// Units are those that slipway takes over. Any that run now are started again by Uninstall.
	Units []string
}

// Acquire notes what the host has, for Uninstall, and writes the marker. It fails if another cluster was first.
func (c Claim) Acquire(ctx context.Context, conn host.Conn) error {
	return conn.Run(ctx, script("claim", sweepScript+claimScript, append([]string{c.UID, strconv.FormatBool(c.Joined)}, c.Units...)...))
}

// ClaimedByAnother reports whether Acquire failed because another cluster was first.
func ClaimedByAnother(err error) bool {
	const status = 75 // as in claim.sh
	exit, exited := errors.AsType[*host.ExitError](err)
	return exited && exit.Status == status
}

// Packages come from the host's own package manager.
type Packages struct {
	Names []string
	// Proxy is a URL that may hold a password. NoProxy is what bypasses it.
	Proxy   string
	NoProxy []string
}

// Install installs the packages, and notes those that are new for Uninstall.
func (p Packages) Install(ctx context.Context, conn host.Conn) error {
	input := p.Proxy + "\n" + strings.Join(p.NoProxy, ",") + "\n"
	return conn.Run(ctx, script("packages", sweepScript+packagesScript, p.Names...).Reading(strings.NewReader(input)))
}

// Uninstall takes the cluster off a host and puts back what it displaced. It goes by the host's own records,
// and does nothing on a host whose marker is absent or another cluster's.
func Uninstall(ctx context.Context, conn host.Conn, uid string) error {
	return conn.Run(ctx, script("uninstall", unitsScript+sweepScript+uninstallPodsScript+uninstallNetworkScript+uninstallScript, uid))
}
