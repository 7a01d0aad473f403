package config

// Acme makes servers in a toy cloud.
type Acme struct {
	Region string `json:"region" jsonschema:"required" jsonschema_description:"Where the servers are, such as north."`
	Cloud
}

func (*Acme) traits() cloudTraits {
	return cloudTraits{
		title: "Acme", nodeType: "small", bastionType: "small", smallestNetwork: 24,
		starterPlace: "region: north", credentials: "nothing",
	}
}

func (a *Acme) check(r *report, path string) {
	checkWord(r, field(path, "region"), &a.Region, "north")
	a.Locations = []string{a.Region}
}

func (a *Acme) checkLocation(r *report, path string, location *string) {
	checkWord(r, path, location, a.Region)
}
