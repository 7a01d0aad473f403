package linode_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/linode/linodego/v2"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/infra/cloud"
	"slipway/internal/infra/cloud/cloudtest"
)

func allowPorts(count int) string {
	var ports []string
	for n := range count {
		ports = append(ports, strconv.Itoa(8000+2*n))
	}
	return "allow: {ssh: [203.0.113.0/24], ports: [" + strings.Join(ports, ", ") + "]}"
}

func inbound(w *cloudtest.World, firewall string) (lines []string) {
	for _, rule := range firewallNamed(w, firewall).Rules.Inbound {
		lines = append(lines, fmt.Sprint(rule.Protocol, " ", rule.Ports, " ", slices.Concat(rule.Addresses.IPv4, rule.Addresses.IPv6)))
	}
	return lines
}

func TestFirewallsLetTheVPCInAndNarrowTheNodeBalancer(t *testing.T) {
	inDefaultAccount(t, func(w *cloudtest.World) {
		w.Pools[0].Count, w.Keys = 3, append(w.Keys, "allow: {ssh: [203.0.113.0/24], api: [198.51.100.0/24]}")
		w.Apply()
		assert.DeepEqual(w.T, inbound(w, "prod-worker"), []string{
			"TCP 22 [203.0.113.0/24]", "TCP 1-65535 [10.0.0.0/16]", "UDP 1-65535 [10.0.0.0/16]", "ICMP  [10.0.0.0/16]", "IPENCAP  [10.0.0.0/16]",
		})
		assert.DeepEqual(w.T, inbound(w, "prod-api"), []string{"TCP 6443 [198.51.100.0/24]"})
		devices := must(console(w).ListFirewallDevices(w.T.Context(), firewallNamed(w, "prod-api").ID, nil))
		assert.Check(w.T, len(devices) == 1 && devices[0].Entity.Type == linodego.FirewallDeviceNodeBalancer)
	})
}

func TestManyPortsAndAddressesArePackedIntoRules(t *testing.T) {
	inDefaultAccount(t, func(w *cloudtest.World) {
		var sources []string
		for n := range 300 {
			sources = append(sources, fmt.Sprintf("2001:db8:%x::/48", n+1))
		}
		w.Keys = append(w.Keys, strings.Replace(allowPorts(300), "ssh:", "api: ['"+strings.Join(sources, "', '")+"'], ssh:", 1))
		w.Apply()
		assert.Check(w.T, cmp.Len(cloud.Lines(w.Guest("work-1").Open...), 1+2*300))
		assert.Check(w.T, cmp.Len(cloud.Lines(w.Guest("cp-1").Open...), 1+300))
	})
}

func TestFirewallsAreRestored(t *testing.T) {
	for name, spoil := range map[string]func(*cloudtest.World, int){
		"deleted": func(w *cloudtest.World, id int) { assert.NilError(w.T, console(w).DeleteFirewall(w.T.Context(), id)) },
		"disabled": func(w *cloudtest.World, id int) {
			must(console(w).UpdateFirewall(w.T.Context(), id, linodego.FirewallUpdateOptions{Status: linodego.FirewallDisabled}))
		},
		"detached from one device": func(w *cloudtest.World, id int) {
			device := must(console(w).ListFirewallDevices(w.T.Context(), id, nil))[0]
			assert.NilError(w.T, console(w).DeleteFirewallDevice(w.T.Context(), id, device.ID))
		},
		"opened by its policy": func(w *cloudtest.World, id int) {
			must(console(w).UpdateFirewallRules(w.T.Context(), id, linodego.FirewallRulesUpdateOptions{InboundPolicy: "ACCEPT", OutboundPolicy: "DROP"}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inEachModel(t, func(w *cloudtest.World) {
				w.Pools = cloudtest.FullPools()
				w.Apply()
				describe := func() (text string) {
					for _, label := range w.Names("firewall") {
						f := firewallNamed(w, label)
						text += fmt.Sprintln(label, f.Status, f.Rules, len(must(console(w).ListFirewallDevices(w.T.Context(), f.ID, nil))))
					}
					return text
				}
				before, machines := describe(), w.Platform.Machines()
				for _, label := range w.Names("firewall") {
					spoil(w, firewallNamed(w, label).ID)
				}
				assert.Assert(w.T, describe() != before)
				w.Apply()
				assert.Equal(w.T, describe(), before)
				assert.DeepEqual(w.T, w.Platform.Machines(), machines)
			})
		})
	}
}

func TestANewRoleMovesAMachineToAnotherFirewall(t *testing.T) {
	inEachModel(t, func(w *cloudtest.World) {
		w.Keys = append(w.Keys, "allow: {ports: [443]}")
		w.Apply()
		w.Pools[0].Roles += ", worker"
		w.Apply()
		assert.Check(w.T, cmp.Contains(cloud.Lines(w.Guest("cp-1").Open...), "443/tcp from ::/0"))
	})
}

func TestTheNodeBalancerIsRepairedInPlace(t *testing.T) {
	inDefaultAccount(t, func(w *cloudtest.World) {
		w.Pools[0].Count = 3
		w.Apply()
		api, ctx := console(w), w.T.Context()
		id := must(api.ListNodeBalancers(ctx, nil))[0].ID
		made := must(api.ListNodeBalancerConfigs(ctx, id, nil))[0]
		assert.Check(w.T, made.Check == linodego.CheckConnection && made.CheckInterval*made.CheckAttempts < 10)

		must(api.UpdateNodeBalancerConfig(ctx, id, made.ID, linodego.NodeBalancerConfigUpdateOptions{Port: 6443, Check: linodego.CheckNone}))
		assert.NilError(w.T, api.DeleteNodeBalancerNode(ctx, id, made.ID, must(api.ListNodeBalancerNodes(ctx, id, made.ID, nil))[0].ID))
		w.Apply()
		assert.DeepEqual(w.T, must(api.ListNodeBalancerConfigs(ctx, id, nil))[0], made)
		assert.Check(w.T, cmp.Len(must(api.ListNodeBalancerNodes(ctx, id, made.ID, nil)), 3))
	})
}

func TestTwoClustersShareASubnet(t *testing.T) {
	inDefaultAccount(t, func(w *cloudtest.World) {
		w.Fake.AddNetwork("shared", w.Config().Provider.Cloud().Network)
		w.Pools[0].Count, w.Keys = 3, append(w.Keys, "existingNetwork: shared")
		w.Apply()
		w.Another("next").Apply()
		balancers := must(console(w).ListVPCs(w.T.Context(), nil))[0].Subnets[0].Nodebalancers
		assert.Equal(w.T, balancers[0].Ipv4Range+" "+balancers[1].Ipv4Range, "10.0.255.248/30 10.0.255.244/30")
	})
}

func TestDestroyLeavesAFirewallThatAStrangerUses(t *testing.T) {
	inDefaultAccount(t, func(w *cloudtest.World) {
		w.Apply()
		w.Fake.AddServer("prod-guest")
		must(console(w).CreateFirewallDevice(w.T.Context(), firewallNamed(w, "prod-worker").ID, linodego.FirewallDeviceCreateOptions{
			ID: must(strconv.Atoi(w.Guest("guest").ID)), Type: linodego.FirewallDeviceLinode,
		}))
		_, err := w.TryDestroy()
		assert.ErrorContains(w.T, err, "firewall prod-worker is still used by the Linode prod-guest")
		assert.Check(w.T, cmp.Contains(w.Names("firewall"), "prod-worker"))
	})
}
