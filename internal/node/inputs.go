package node

import "slices"

// keptDir holds each file of the host's that slipway has replaced, under its own path.
const keptDir = "/var/lib/slipway/kept"

// Lacks returns the services' inputs that the machine does not have, or has only until slipway removes what it wrote there.
func (o *Observed) Lacks(services []Service) []Input {
	var lacking []Input
	for i := range services {
		for _, input := range services[i].Inputs {
			hostsOwn := o.data[input.Path] && !o.wrote(input.Path)
			if !hostsOwn && !o.data[keptDir+input.Path] {
				lacking = append(lacking, input)
			}
		}
	}
	return lacking
}

func (o *Observed) wrote(path string) bool {
	for _, r := range o.records {
		if slices.Contains(r.paths, path) {
			return true
		}
	}
	return false
}
