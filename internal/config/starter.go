package config

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"strings"
	"text/template"
)

//go:embed starter.yaml
var starterTemplate string

// maxStarterName suits every cloud, and leaves room for a workspace.
const maxStarterName = 20

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Starter is the few choices from which a first file is written.
type Starter struct {
	// Name may be anything, such as a folder's.
	Name                   string
	Provider, Distribution string
	// With no workers, the control planes run the pods.
	ControlPlanes, Workers int
	// Schema is the path of the JSON Schema for editors, or "".
	Schema string
}

// StarterProviders are those with machines, the default first.
func StarterProviders() []string { return append([]string{"local", "ssh"}, cloudKeys()...) }

// StarterDistributions are all that the schema has, which lists the default first.
func StarterDistributions() []string {
	var names []string
	for _, name := range schemaOf(Kubernetes{}).Properties.Value("distribution").Enum {
		names = append(names, fmt.Sprint(name))
	}
	return names
}

// NewStarter is for a local cluster of one node.
func NewStarter(name string) Starter {
	return Starter{Name: name, Provider: "local", Distribution: "plain", ControlPlanes: 1}
}

// StarterName reduces a name to a DNS label.
func StarterName(name string) string {
	if isDNSLabel(name) && len(name) <= maxDNSLabel-len("-node-1") {
		return name
	}
	name = strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-")
	return cmp.Or(strings.TrimRight(name[:min(len(name), maxStarterName)], "-"), "demo")
}

type starterCloud struct{ Place, Credentials string }

type starterPool struct {
	Name, Roles string
	Count       int
	Hosts       []string
}

// File returns the commented file.
func (s Starter) File() ([]byte, error) {
	s.Name = StarterName(s.Name)
	// Other tools would read these as something other than text.
	if _, keyword := matchFold(s.Name, []string{"null", "true", "false"}); keyword || s.Name[0] <= '9' {
		s.Name = fmt.Sprintf("%q", s.Name)
	}
	// The template does not look at these for a provider that is no cloud.
	traits, _ := traitsOfCloud(s.Provider)
	cloud := starterCloud{Place: traits.starterPlace, Credentials: traits.credentials}
	var file bytes.Buffer
	err := template.Must(template.New("").Parse(starterTemplate)).Execute(&file, struct {
		Starter
		Cloud starterCloud
		Pools []starterPool
	}{s, cloud, s.pools()})
	return file.Bytes(), err
}

func (s Starter) pools() []starterPool {
	pools := []starterPool{{Name: "node", Roles: "control-plane, etcd, worker", Count: s.ControlPlanes}}
	if s.Workers > 0 {
		pools = []starterPool{{Name: "cp", Roles: "control-plane, etcd", Count: s.ControlPlanes}, {Name: "work", Roles: "worker", Count: s.Workers}}
	}
	for i, pool := range pools {
		for n := 1; n <= pool.Count && s.Provider == "ssh"; n++ {
			pools[i].Hosts = append(pools[i].Hosts, nodeName(pool.Name, n)+".example.com")
		}
	}
	return pools
}
