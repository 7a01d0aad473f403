package sim

import "slices"

// Skipping returns the command with --skip-unreachable.
func (c Command) Skipping() Command {
	c.name += " --skip-unreachable"
	c.options.SkipUnreachable = true
	return c
}

// LoginKeys lists the public keys that the machine accepts.
func (m *Machine) LoginKeys() []string { return slices.Clone(m.disk.LoginKeys) }
