package fakehetzner

import (
	"net/netip"
	"strconv"
	"time"

	"slipway/internal/infra/cloud"
	"slipway/internal/infra/cloud/cloudtest"
)

var _ cloudtest.Fake = (*Fake)(nil)

// edit makes a change that takes no time and no request.
func (f *Fake) edit(change func()) {
	defer f.enter()()
	change()
	f.changed()
}

// must reports a test's own mistake.
func (f *Fake) must(answer reply) {
	if failure, failed := answer.body["error"].(problem); failed {
		f.violations = append(f.violations, "console: "+failure.Message)
	}
}

func (f *Fake) editServer(name string, change func(*server)) {
	f.edit(func() {
		if s := f.servers.byName(name); s != nil {
			change(s)
		} else {
			f.must(notFound("server " + name))
		}
	})
}

// DeleteServer implements cloudtest.Console.
func (f *Fake) DeleteServer(name string) { f.editServer(name, f.dropServer) }

// StopServer implements cloudtest.Console.
func (f *Fake) StopServer(name string) { f.editServer(name, func(s *server) { s.Status = "off" }) }

// Untag implements cloudtest.Console.
func (f *Fake) Untag(key string) {
	f.edit(func() {
		for _, all := range f.everything() {
			for _, item := range all {
				delete(item.Labels, key)
			}
		}
	})
}

// OpenPort implements cloudtest.Console.
func (f *Fake) OpenPort(name string, port int) {
	f.editServer(name, func(s *server) {
		w := f.firewalls.byID(s.PublicNet.Firewalls[0].ID)
		w.Rules = append(w.Rules, rule{Direction: "in", Protocol: "tcp", Port: strconv.Itoa(port), Sources: cloud.Anywhere()})
	})
}

// AddServer implements cloudtest.Console.
func (f *Fake) AddServer(name string) {
	f.edit(func() {
		s := f.newServer(naming{Name: name}, serverTypes()[0], f.images[1], locations()[0])
		s.Status, s.PublicNet.IPv4 = "running", f.assign(s, "ipv4")
		f.servers = append(f.servers, s)
	})
}

// AddVolume implements cloudtest.Console.
func (f *Fake) AddVolume(host, name string) {
	f.editServer(host, func(s *server) {
		f.volumes = append(f.volumes, &volume{identity: f.identify(name, s.Labels), Server: &s.ID, Size: 10, Status: "available", Location: s.Location})
	})
}

// AddBalancer implements cloudtest.Console.
func (f *Fake) AddBalancer(host, name string) {
	f.editServer(host, func(s *server) {
		answer, _ := f.attach(&f.addBalancer(naming{Name: name}, s.Location).PrivateNet, s.PrivateNet[0].Network, nil, s.Location)
		f.must(answer)
	})
}

// DeleteBalancer implements cloudtest.Console.
func (f *Fake) DeleteBalancer(name string) {
	f.edit(func() { f.balancers.remove(f.balancers.byName(name)) })
}

// AddNetwork implements cloudtest.Console.
func (f *Fake) AddNetwork(name string, network netip.Prefix) {
	f.AddWideNetwork(name, network, network)
}

// AddWideNetwork makes a user's own network in eu-central, with one subnet.
func (f *Fake) AddWideNetwork(name string, network, part netip.Prefix) {
	f.edit(func() {
		f.must(f.createNetwork(networkRequest{naming{Name: name}, network, []subnet{{Type: "cloud", Range: part, Zone: "eu-central"}}}))
	})
}

// HidePrices implements cloudtest.Console.
func (f *Fake) HidePrices() { f.edit(func() { f.hiddenPrices = true }) }

// AddSnapshot returns the ID of an x86 snapshot that was written over an Ubuntu server, as uploads are.
func (f *Fake) AddSnapshot(l map[string]string, disk int) (id string) {
	f.edit(func() {
		own := f.identify("", l)
		f.images = append(f.images, &image{ID: own.ID, Type: "snapshot", Status: "available", Architecture: "x86", OSFlavor: "ubuntu", DiskSize: disk, Labels: own.Labels, Created: own.Created})
		id = strconv.FormatInt(own.ID, 10)
	})
	return id
}

// Spend uses up requests, as another program in the project would.
func (f *Fake) Spend(requests int) {
	f.edit(func() { f.full = time.Now().Add(max(time.Until(f.full), 0) + time.Duration(requests)*time.Second) })
}

// KeepAddress turns off auto-delete for the server's IPv4 address.
func (f *Fake) KeepAddress(name string) {
	f.editServer(name, func(s *server) { f.addresses.byID(s.PublicNet.IPv4.ID).AutoDelete = false })
}

// Protect sets the server's protection against deletion.
func (f *Fake) Protect(name string, protected bool) {
	f.editServer(name, func(s *server) { s.Protection.Delete = protected })
}

// FailCreate makes the next server's creation fail in its action, which leaves no server.
func (f *Fake) FailCreate(code string) {
	f.edit(func() { f.createFailure = code })
}
