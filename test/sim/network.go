package sim

// DeleteTunnel is ip link delete slipway0, on a machine that does not repair it by itself.
func (m *Machine) DeleteTunnel() {
	m.world.note("the tunnel of %s is deleted", m.name())
	m.tunnelLost = true
}
