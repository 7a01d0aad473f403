// Package cloudtest is what the fake clouds and the tests of all of them share.
package cloudtest

import (
	"net/http"
	"net/netip"
	"time"

	"slipway/internal/infra/cloud"
)

// Fake is a cloud's API. It keeps time by the clock and starts no goroutine that outlives a request, so it works
// inside testing/synctest. With a Backend, it may.
type Fake interface {
	http.Handler
	// Env returns the variables that send a driver to the fake at that URL, with credentials that it accepts.
	// Every secret among them contains Secret.
	Env(url string) map[string]string
	// Changes reports whether the request may change something. It leaves the body readable.
	Changes(*http.Request) bool
	// Fail answers as the cloud does for that status (429, 500 or 503), having done nothing.
	Fail(w http.ResponseWriter, r *http.Request, status int)

	// Inventory lists all that has been made and not deleted, sorted. It leaves out the catalogue.
	Inventory() []Resource
	// Guests lists the servers that exist, sorted by name.
	Guests() []Guest
	// Violations lists each request or response that the real API or its specification would not allow.
	Violations() []string

	Console
}

// Secret is in every fake's token, for tests to look for.
const Secret = "s3cr3t0fTheFakeCloud"

// Console is what a user or another program does behind slipway's back. Servers go by their names.
type Console interface {
	DeleteServer(name string)
	StopServer(name string)
	// Untag removes a label or tag of the user's, by its key, from everything.
	Untag(key string)
	// OpenPort adds a rule to the firewall that the server has.
	OpenPort(server string, port int)
	// AddServer makes someone else's, with no labels, on no network of the cluster's.
	AddServer(name string)
	// AddVolume attaches a volume that has the server's own labels. Its kind in the inventory is "volume".
	AddVolume(server, name string)
	// AddBalancer puts a load balancer with no labels on the server's network, and DeleteBalancer removes it.
	AddBalancer(server, name string)
	DeleteBalancer(name string)
	// AddNetwork makes a user's own, ready for a cluster whose network is that range.
	AddNetwork(name string, network netip.Prefix)
	// HidePrices makes the price list fail or come back without prices.
	HidePrices()
}

// Resource is one thing in an account.
type Resource struct {
	// Kind is "server", "volume", "load balancer", "network", "firewall" or a word of the cloud's own.
	Kind, Name string
}

// Settings are what every fake's constructor takes.
type Settings struct {
	// Public is the range of the public IPv4 addresses. The lowest free one from the tenth is given out, so
	// addresses are recycled. It defaults to 100.64.0.0/22.
	Public netip.Prefix
	// Backend may be nil.
	Backend Backend
	// Delay is how long an action takes. A server takes ten times as long to be made.
	Delay time.Duration
	// PageSize is the most that a page holds, whatever is asked for. 0 is the real limit.
	PageSize int
	// Specification is the path of the cloud's OpenAPI document, or "" to check against none.
	Specification string
}

// Guest is a server, as the machine behind it and the network see it.
type Guest struct {
	ID, Name string
	// Image is one of config's short names, where it has one.
	Image    string
	Type     string
	UserData []byte
	// Keys are those that the cloud itself would install.
	Keys []string
	// Public is not valid for a private server, and Private until it is on a network, whose range is Network.
	Public, Private netip.Addr
	Network         netip.Prefix
	// Exit is the private address of the machine to which the network sends this one's traffic for the internet, if any.
	Exit netip.Addr
	// Open is what its firewalls let in from the internet.
	Open []cloud.Rule
	// Group names its placement group.
	Group   string
	Labels  map[string]string
	Running bool
}

// Balancer is a load balancer, as the network sees it.
type Balancer struct {
	ID string
	// Public is what clients dial: an address from Settings.Public, also where the real cloud gives a DNS name.
	Public netip.Addr
	// Port and Targets are the API's, and Others holds the targets of each further port.
	Port    int
	Targets []netip.AddrPort
	Others  map[int][]netip.AddrPort
}

const usualAPIPort = 6443

// Forward adds a port. No cloud knows which is the API's, so that is taken to be the usual one, or else the first.
func (b *Balancer) Forward(port int, targets []netip.AddrPort) {
	if b.Port == 0 || port == usualAPIPort {
		b.Port, b.Targets, port, targets = port, targets, b.Port, b.Targets
	}
	if port == 0 {
		return
	}
	if b.Others == nil {
		b.Others = map[int][]netip.AddrPort{}
	}
	b.Others[port] = targets
}

// Backend is what stands behind a fake.
type Backend interface {
	// Sync is called after each change, with all that exists by then, and returns at once. A guest is Running
	// from the request that starts it, without waiting for its action to end.
	Sync(guests []Guest, balancers []Balancer)
}
