//go:build e2e

package harness

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/plan"
	"slipway/internal/report"
)

// File is the name of a user's cluster file.
const File = "slipway.yaml"

// Cluster is one workspace of a user's file.
type Cluster struct {
	*User
	Name  string
	flags []string
}

// NewCluster gives a new user a file with that body and a name that no other run has. It applies nothing.
func NewCluster(t testing.TB, body string) *Cluster {
	t.Helper()
	c := NewUser(t).cluster(t, body)
	c.destroyAtEnd(t)
	return c
}

func (u *User) cluster(t testing.TB, body string) *Cluster {
	t.Helper()
	c := &Cluster{User: u, Name: "e2e-" + Unique()}
	c.Write(t, File, "apiVersion: slipway/v1\nname: "+c.Name+"\n"+body)
	return c
}

// Workspace returns another cluster of the user's file, whose own name is name.
func (u *User) Workspace(t testing.TB, name, workspace string) *Cluster {
	c := &Cluster{User: u, Name: name + "-" + workspace, flags: []string{"--workspace", workspace}}
	c.destroyAtEnd(t)
	return c
}

// Twin returns the cluster's twin, given its file.
func (c *Cluster) Twin(t testing.TB, file string) *Cluster {
	twin := &Cluster{User: c.User, Name: "twin-" + c.Name, flags: []string{"--file", file}}
	twin.destroyAtEnd(t)
	return twin
}

// Unique returns a few random characters that suit a DNS label.
func Unique() string { return strings.ToLower(rand.Text()[:6]) }

// Flag adds one to each later command.
func (c *Cluster) Flag(flag string) { c.flags = append(c.flags, flag) }

func (c *Cluster) argv(args ...string) []string {
	return slices.Concat([]string{c.Program}, c.flags, args)
}

func (c *Cluster) destroyAtEnd(t testing.TB) {
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), cleanupTime)
		defer cancel()
		if !assert.Check(t, start(ctx, t, c.Home, c.Env, c.argv("destroy", "--confirm", c.Name)).Wait().Err()) {
			// A broken destroy must not leave machines running.
			c.remove(ctx, t, c.filter())
		}
	})
}

// Begin starts slipway on this cluster.
func (c *Cluster) Begin(t testing.TB, args ...string) *Process {
	t.Helper()
	return c.Start(t, c.argv(args...)...)
}

// Slipway runs slipway on this cluster.
func (c *Cluster) Slipway(t testing.TB, args ...string) Result {
	t.Helper()
	return c.Begin(t, args...).Wait()
}

// Apply applies the file, which must succeed and leave nothing to do.
func (c *Cluster) Apply(t testing.TB, args ...string) Result {
	t.Helper()
	result := c.Slipway(t, append([]string{"apply", "--yes"}, args...)...).Expect(t, 0)
	c.ExpectSettled(t)
	return result
}

// ExpectSettled fails the test unless the plan is empty.
func (c *Cluster) ExpectSettled(t testing.TB) {
	t.Helper()
	c.Slipway(t, "plan", "--detailed-exitcode").Expect(t, 0)
}

// Pending returns a plan that must have changes.
func (c *Cluster) Pending(t testing.TB) plan.Document {
	t.Helper()
	return Decode[plan.Document](t, c.Slipway(t, "plan", "--detailed-exitcode", "-o", "json").Expect(t, 2).Stdout)
}

// Outputs returns what `slipway output` reports.
func (c *Cluster) Outputs(t testing.TB) report.Outputs {
	t.Helper()
	return Decode[report.Outputs](t, c.Slipway(t, "output", "-o", "json").OK(t))
}

// Check runs `slipway check`, which must succeed, and returns the names of the checks that ran and passed.
// It leaves out the way out, which runs only where the nodes happen to reach something.
func (c *Cluster) Check(t testing.TB) (passed []string) {
	t.Helper()
	for line := range strings.Lines(c.Slipway(t, "check").OK(t)) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "ok" && words[1] != "outside" {
			passed = append(passed, words[1])
		}
	}
	return passed
}

// SSH runs a command on a node: one shell line, or several words.
func (c *Cluster) SSH(t testing.TB, node string, command ...string) Result {
	t.Helper()
	return c.Slipway(t, append([]string{"ssh", node, "--"}, command...)...)
}

// Cmdline returns the arguments of a unit's running program, as the kernel has them.
func (c *Cluster) Cmdline(t testing.TB, node, unit string) []string {
	t.Helper()
	pid := c.SSH(t, node, "systemctl", "show", "--property=MainPID", "--value", unit).OK(t)
	return strings.Split(strings.TrimSuffix(c.SSH(t, node, "cat", "/proc/"+pid+"/cmdline").OK(t), "\x00"), "\x00")
}
