package cloud

import "slipway/internal/host"

// Locate says where Conn would dial.
func (p *Provider) Locate(machine string) (host.Target, error) { return p.locate(machine) }
