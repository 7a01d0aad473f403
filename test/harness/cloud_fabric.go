//go:build e2e

package harness

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
	"strings"

	"slipway/internal/infra/cloud/cloudtest"
)

// fabric is a cloud's own part of the network: its firewalls, its routes and its load balancers.
type fabric struct {
	public, private  netip.Prefix
	internet, router namespace

	exits   map[netip.Addr]netip.Addr
	proxies map[string]*proxy
}

func (f *fabric) connect(guests []cloudtest.Guest, balancers []cloudtest.Balancer) error {
	return errors.Join(f.filter(guests), f.route(guests), f.balance(balancers))
}

func (f *fabric) close() error {
	return errors.Join(f.balance(nil), run(f.freshTable(), "nft", "-f", "-"))
}

func (f *fabric) table() string { return "ip cloud_" + f.public.Addr().String() }

func (f *fabric) freshTable() string {
	return fmt.Sprintf("add table %s\ndelete table %[1]s\n", f.table())
}

// filter drops what a server's firewall does not let in. The rules are in the tests' own namespace, out of the
// servers' reach. They see what crosses the bridge too, through br_netfilter.
func (f *fabric) filter(guests []cloudtest.Guest) error {
	rules := []string{"type filter hook postrouting priority 0", "ct state established,related accept"}
	for _, guest := range guests {
		if !guest.Public.IsValid() {
			continue
		}
		for _, rule := range guest.Open {
			for _, source := range rule.Sources {
				if source.Addr().Is4() {
					rules = append(rules, fmt.Sprintf("ip daddr %s ip saddr %s %s dport %s accept", guest.Public, source, rule.Protocol, rule.Range()))
				}
			}
		}
		rules = append(rules, fmt.Sprintf("ip daddr %s drop", guest.Public))
	}
	// A query for the cloud's own resolvers would time out here, so it goes where it is refused at once.
	resolvers := fmt.Sprintf("type nat hook prerouting priority -100\nip saddr %s udp dport 53 dnat to %s", f.public, place(f.public, 2))
	return run(fmt.Sprintf("%stable %s {\nchain inbound {\n%s\n}\nchain resolvers {\n%s\n}\n}\n",
		f.freshTable(), f.table(), strings.Join(rules, "\n"), resolvers), "nft", "-f", "-")
}

// route has the router send each server's traffic for the internet to its exit. The router has no other way out.
func (f *fabric) route(guests []cloudtest.Guest) error {
	exits := map[netip.Addr]netip.Addr{}
	var commands strings.Builder
	for _, guest := range guests {
		if !guest.Exit.IsValid() || !guest.Private.IsValid() {
			continue
		}
		exits[guest.Private] = guest.Exit
		if _, had := f.exits[guest.Private]; !had {
			fmt.Fprintf(&commands, "rule add from %s table %d\n", guest.Private, tableOf(guest.Private))
			fmt.Fprintf(&commands, "route replace throw %s table %d\n", f.private, tableOf(guest.Private))
		}
		fmt.Fprintf(&commands, "route replace default via %s table %d\n", guest.Exit, tableOf(guest.Private))
	}
	for address := range f.exits {
		if _, has := exits[address]; !has {
			fmt.Fprintf(&commands, "rule delete from %s table %d\n", address, tableOf(address))
		}
	}
	f.exits = exits
	return f.router.ip(commands.String())
}

// tableOf numbers a server's routing table, clear of the kernel's own.
func tableOf(address netip.Addr) int {
	b := address.As4()
	return 1<<16 | int(b[2])<<8 | int(b[3])
}

// balance keeps one proxy for each load balancer that has a port.
func (f *fabric) balance(balancers []cloudtest.Balancer) (err error) {
	kept := map[string]*proxy{}
	for id, p := range f.proxies {
		if slices.ContainsFunc(balancers, func(b cloudtest.Balancer) bool { return b.ID == id && front(b) == p.address }) {
			kept[id] = p
			continue
		}
		err = errors.Join(err, p.close(), f.internet.ip(fmt.Sprintf("address delete %s/32 dev eth0\n", p.address.Addr())), forget(p.address.Addr()))
	}
	f.proxies = kept
	for _, b := range balancers {
		if b.Port == 0 {
			continue
		}
		if kept[b.ID] == nil {
			failure := errors.Join(f.internet.ip(fmt.Sprintf("address replace %s/32 dev eth0\n", b.Public)), forget(b.Public))
			p, refusal := startProxy(front(b), f.internet, f.router)
			if err = errors.Join(err, failure, refusal); refusal != nil {
				continue
			}
			kept[b.ID] = p
		}
		kept[b.ID].targets.Store(&b.Targets)
	}
	return err
}

// forget is for an address that passes between a server and a load balancer, whose hardware addresses differ.
func forget(address netip.Addr) error {
	return run("", "ip", "neighbour", "flush", "to", address.String())
}

func front(b cloudtest.Balancer) netip.AddrPort { return netip.AddrPortFrom(b.Public, uint16(b.Port)) }

func (n namespace) ip(commands string) error {
	if commands == "" {
		return nil
	}
	return run(commands, "nsenter", "--net="+string(n), "ip", "-batch", "-")
}

// run is for work in the background, which must not end the test's goroutine.
func run(input, program string, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s%s", program, err, output, input)
	}
	return nil
}
