//go:build e2e

package harness

import (
	"slices"
	"strings"
	"testing"
)

// Footprint is what a cluster has in the container engine, as sorted names.
type Footprint struct {
	Containers, Networks, Volumes []string
}

func (c *Cluster) filter() string { return "label=slipway.cluster=" + c.Name }

// Container names the container of a node.
func (c *Cluster) Container(node string) string { return c.Name + "-" + node }

// Podman runs a Podman command that must succeed, and returns the words that it printed.
func (u *User) Podman(t testing.TB, args ...string) []string {
	t.Helper()
	return strings.Fields(u.Run(t, append([]string{"podman"}, args...)...).OK(t))
}

// Footprint finds the cluster's containers and networks by label, and its volumes by what the containers mount.
func (c *Cluster) Footprint(t testing.TB) Footprint {
	t.Helper()
	f := Footprint{
		Containers: c.Podman(t, "ps", "--all", "--format", "{{.Names}}", "--filter", c.filter()),
		Networks:   c.Podman(t, "network", "ls", "--quiet", "--filter", c.filter()),
	}
	if len(f.Containers) > 0 {
		f.Volumes = c.Podman(t, append([]string{"container", "inspect", "--format", "{{range .Mounts}}{{.Name}} {{end}}"}, f.Containers...)...)
	}
	slices.Sort(f.Containers)
	slices.Sort(f.Volumes)
	return f
}

// Remaining lists the parts of a footprint that still exist, and anything else that is labelled as the cluster's.
func (c *Cluster) Remaining(t testing.TB, f Footprint) []string {
	t.Helper()
	existing := slices.Concat(
		c.Podman(t, "ps", "--all", "--format", "{{.Names}}"), c.Podman(t, "network", "ls", "--quiet"), c.Podman(t, "volume", "ls", "--quiet"))
	now := c.Footprint(t)
	candidates := slices.Concat(f.Containers, f.Networks, f.Volumes, now.Containers, now.Networks)
	return slices.DeleteFunc(existing, func(name string) bool { return !slices.Contains(candidates, name) })
}
