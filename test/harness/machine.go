//go:build e2e

package harness

import "testing"

// machine is what stands behind a Host: a container or a virtualMachine.
// Only exec may end the test, since a fake cloud calls the others in the background.
type machine interface {
	exec(t testing.TB, argv []string) Result
	// hasConsole returns nil once exec can be called.
	hasConsole() error
	start() error
	cutPower() error
	remove() error
}

// container is one of Podman's.
type container struct {
	name string
	user *User
}

func (c container) exec(t testing.TB, argv []string) Result {
	t.Helper()
	return c.user.Run(t, append([]string{"podman", "exec", c.name}, argv...)...)
}

func (container) hasConsole() error { return nil }
func (c container) start() error    { return run("", "podman", "start", c.name) }
func (c container) cutPower() error { return run("", "podman", "stop", "--time", "0", c.name) }

func (c container) remove() error {
	return run("", "podman", "rm", "--force", "--time", "0", "--volumes", c.name)
}

func (h *Host) machine() machine {
	if h.vm != nil {
		return h.vm
	}
	return container{h.Container, h.fleet.User}
}
