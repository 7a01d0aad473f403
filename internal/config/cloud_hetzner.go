package config

// Hetzner makes servers in a Hetzner Cloud project.
type Hetzner struct {
	Location string            `json:"location" jsonschema:"required" jsonschema_description:"Where the servers are, such as fsn1."`
	Labels   map[string]string `json:"labels,omitempty" jsonschema_description:"Labels for everything that slipway makes."`
	Cloud
}

var _ cloudSettings = (*Hetzner)(nil)

func (*Hetzner) traits() cloudTraits {
	return cloudTraits{
		title:           "Hetzner",
		nodeType:        "cx23",
		bastionType:     "cx23",
		smallestNetwork: 24,
		starterPlace:    "location: fsn1",
		credentials:     "HCLOUD_TOKEN",
	}
}

func (h *Hetzner) check(r *report, path string) {
	checkWord(r, field(path, "location"), &h.Location, "fsn1")
	h.Locations = []string{h.Location}
	checkLabels(r, field(path, "labels"), h.Labels)
	for key := range h.Labels {
		checkOwnLabel(r, field(field(path, "labels"), key), key)
	}
}

func (h *Hetzner) checkLocation(r *report, path string, location *string) {
	checkWord(r, path, location, h.Location)
}
