package config

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

//go:embed starter.yaml
var starterTemplate string

// maxStarterName suits every cloud, and leaves room for a workspace.
const maxStarterName = 20

var (
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
	plainText = regexp.MustCompile(`^([A-Za-z/]|~/)[\w./-]*$`)
)

// Starter is the few choices from which a first file is written.
type Starter struct {
	// Name may be anything, such as a folder's.
	Name                   string
	Provider, Distribution string
	// With no workers, the control planes run the pods.
	ControlPlanes, Workers int
	// ControlPlaneHosts and WorkerHosts take the place of those counts for the ssh provider.
	ControlPlaneHosts, WorkerHosts []Host
	// Bastion is nil, and Key "", where ssh_config and the agent are enough.
	Bastion *Host
	Key     string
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
	return shortName(strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-"))
}

func shortName(name string) string {
	return cmp.Or(strings.TrimRight(name[:min(len(name), maxStarterName)], "-"), "demo")
}

type starterCloud struct{ Place, Credentials string }

type starterPool struct {
	Name, Roles string
	Count       int
	Hosts       []Host
}

// Credentials names what the provider needs before a plan can be made, or is "".
func (s Starter) Credentials() string {
	traits, _ := traitsOfCloud(s.Provider)
	return traits.credentials
}

// File returns the commented file.
func (s Starter) File() ([]byte, error) {
	s.Name = StarterName(s.Name)
	if s.Provider == "ssh" {
		s.ControlPlanes, s.Workers = len(s.ControlPlaneHosts), len(s.WorkerHosts)
	} else {
		s.ControlPlaneHosts, s.WorkerHosts = nil, nil
	}
	// The template does not look at these for a provider that is no cloud.
	traits, isCloud := traitsOfCloud(s.Provider)
	if isCloud {
		s.Name = shortName(s.Name)
	}
	cloud := starterCloud{Place: traits.starterPlace, Credentials: traits.credentials}
	functions := template.FuncMap{"text": yamlText, "login": yamlLogin}
	var file bytes.Buffer
	err := template.Must(template.New("").Funcs(functions).Parse(starterTemplate)).Execute(&file, struct {
		Starter
		Cloud starterCloud
		User  string
		Pools []starterPool
	}{s, cloud, s.sharedUser(), s.pools()})
	return file.Bytes(), err
}

func (s Starter) pools() []starterPool {
	planes := s.withoutSharedUser(s.ControlPlaneHosts)
	if s.Workers == 0 {
		return []starterPool{{"node", "control-plane, etcd, worker", s.ControlPlanes, planes}}
	}
	return []starterPool{
		{"cp", "control-plane, etcd", s.ControlPlanes, planes},
		{"work", "worker", s.Workers, s.withoutSharedUser(s.WorkerHosts)},
	}
}

// sharedUser returns the user that every login names, or "".
func (s Starter) sharedUser() string {
	logins := slices.Concat(s.ControlPlaneHosts, s.WorkerHosts)
	if s.Bastion != nil && s.Bastion.User == "" {
		// It would take the provider's user in place of ssh_config's.
		return ""
	}
	if len(logins) == 0 || slices.ContainsFunc(logins, func(h Host) bool { return h.User != logins[0].User }) {
		return ""
	}
	return logins[0].User
}

func (s Starter) withoutSharedUser(hosts []Host) []Host {
	hosts = slices.Clone(hosts)
	if s.sharedUser() != "" {
		for i := range hosts {
			hosts[i].User = ""
		}
	}
	return hosts
}

// yamlText quotes what any YAML reader could take for something other than that text.
func yamlText(text string) string {
	_, keyword := matchFold(text, []string{"null", "true", "false", "yes", "no", "on", "off", "y", "n"})
	address, err := netip.ParseAddr(text)
	if err == nil && address.Is4() || plainText.MatchString(text) && !keyword {
		return text
	}
	return strconv.Quote(text)
}

func yamlLogin(h Host) string {
	keys := "address: " + yamlText(h.Address)
	if h.User != "" {
		keys += ", user: " + yamlText(h.User)
	}
	if h.Port != 0 {
		keys += ", port: " + strconv.Itoa(h.Port)
	}
	return "{" + keys + "}"
}

// ParseLogin reads a host written as [USER@]ADDRESS[:PORT].
func ParseLogin(text string) (Host, error) {
	h := Host{Address: strings.TrimPrefix(text, "ssh://")}
	if at := strings.LastIndexByte(h.Address, '@'); at >= 0 {
		h.User, h.Address = h.Address[:at], h.Address[at+1:]
	}
	var err error
	if address, port, noPort := net.SplitHostPort(h.Address); noPort == nil {
		h.Address = address
		h.Port, err = parsePort(port)
	}
	h.Address = strings.Trim(h.Address, "[]")
	r := newReport("")
	h.check(r, "host", "")
	if err != nil || len(r.problems) > 0 {
		return Host{}, fmt.Errorf("%s is not a host; write it as ADDRESS, USER@ADDRESS or USER@ADDRESS:PORT", quote(text))
	}
	return h, nil
}
