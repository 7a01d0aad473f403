package local

import (
	"context"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"slipway/internal/wait"
)

const (
	uidLabel     = "slipway.uid"
	clusterLabel = "slipway.cluster"
)

// container is the part of `inspect` that both engines print alike.
type container struct {
	ID    string
	Name  string
	State struct {
		Running, Paused bool
		StartedAt       time.Time
	}
	Config struct{ Labels map[string]string }

	NetworkSettings struct {
		Ports map[string][]struct{ HostPort string }
	}
}

func (c container) runs() bool { return c.State.Running && !c.State.Paused }

// hasRun is false for a container that is absent, and for one whose creation failed part way.
func (c container) hasRun() bool { return c.State.Running || !c.State.StartedAt.IsZero() }

// published returns the loopback address of a container's port, or "".
func (c container) published(port int) string {
	for _, binding := range c.NetworkSettings.Ports[strconv.Itoa(port)+"/tcp"] {
		return net.JoinHostPort(loopback, binding.HostPort)
	}
	return ""
}

type network struct {
	Name    string
	Labels  map[string]string
	Options map[string]string
	// Docker lists subnets under IPAM, Podman under Subnets.
	IPAM    struct{ Config []struct{ Subnet string } }
	Subnets []struct{ Subnet string }
}

func (n network) ranges() []netip.Prefix {
	var ranges []netip.Prefix
	for _, entry := range append(n.IPAM.Config, n.Subnets...) {
		if prefix, err := netip.ParsePrefix(entry.Subnet); err == nil {
			ranges = append(ranges, prefix)
		}
	}
	return ranges
}

// containers returns those that match the filter, by name.
func (e *engine) containers(ctx context.Context, filter string) (map[string]container, error) {
	found, err := inspectAll[container](ctx, e, "container", "--all", "--filter", filter)
	byName := map[string]container{}
	for _, c := range found {
		c.Name = strings.TrimPrefix(c.Name, "/")
		byName[c.Name] = c
	}
	return byName, err
}

func (e *engine) inspect(ctx context.Context, name string) (container, error) {
	found, err := decode[[1]container](ctx, e, "container", "inspect", name)
	return found[0], err
}

func (e *engine) networks(ctx context.Context) ([]network, error) {
	return inspectAll[network](ctx, e, "network")
}

func inspectAll[T any](ctx context.Context, e *engine, kind string, listFlags ...string) (found []T, err error) {
	// Another cluster's object may vanish between the listing and the inspection.
	err = wait.Until(ctx, "a steady list of "+kind+"s", wait.Stretched(ctx, engineLimit), func(ctx context.Context) error {
		ids, err := e.output(ctx, append([]string{kind, "ls", "--quiet"}, listFlags...)...)
		if err != nil {
			return wait.Permanent(err)
		}
		if ids == "" {
			found = nil
			return nil
		}
		found, err = decode[[]T](ctx, e, append([]string{kind, "inspect"}, strings.Fields(ids)...)...)
		return err
	})
	return found, err
}
