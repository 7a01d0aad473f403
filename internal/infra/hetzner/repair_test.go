package hetzner_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/host"
	"slipway/internal/infra/cloud"
	"slipway/internal/infra/cloud/cloudtest"
)

func TestEachHalfWayLaunchIsFinished(t *testing.T) {
	for _, stop := range []string{"GET /v1/actions", "POST /v1/servers/{id}/actions/attach_to_network", "POST /v1/servers/{id}/actions/poweron"} {
		t.Run(stop, func(t *testing.T) {
			// A snapshot takes minutes to copy, which is longer than any retries.
			run(t, 30*time.Second, func(p project) {
				p.Pools = cloudtest.FullPools()
				p.Apply()
				p.Pools[2].Count = 2
				p.Transport.Inject(func(call cloudtest.Call) cloudtest.Fault {
					if call.Operation == stop {
						return cloudtest.Fault{Status: http.StatusInternalServerError}
					}
					return cloudtest.Fault{}
				})
				_, err := p.TryApply()
				assert.ErrorContains(p.T, err, "server_error")
				halfWay := p.Guest("inner-2")
				assert.Check(p.T, !halfWay.Running)
				p.Transport.Inject(nil)
				p.Apply()
				assert.Equal(p.T, p.Guest("inner-2").ID, halfWay.ID)
			})
		})
	}
}

func TestACreateThatFailsInItsActionIsReported(t *testing.T) {
	run(t, time.Second, func(p project) {
		p.fake.FailCreate("resource_unavailable")
		_, err := p.TryApply()
		assert.ErrorContains(p.T, err, "choose another type or location")
		p.Apply()
		p.Destroy()
		p.AssertInventory(nil)
	})
}

func TestAServerThatIsStillBeingDeletedIsWaitedFor(t *testing.T) {
	run(t, time.Minute, func(p project) {
		p.Apply()
		old := p.server("prod-work-1")
		got(p.api.Server.DeleteWithResult(p.T.Context(), old))(p)
		p.Apply()
		assert.Check(p.T, p.server("prod-work-1").ID != old.ID)
	})
}

func TestAFirewallIsPutBack(t *testing.T) {
	for _, deleted := range []bool{false, true} {
		run(t, time.Second, func(p project) {
			p.Apply()
			ctx, want := p.T.Context(), cloud.Lines(p.Guest("work-1").Open...)
			firewall := got(p.api.Firewall.GetByName(ctx, "prod-worker"))(p)
			p.await(got(p.api.Firewall.RemoveResources(ctx, firewall, firewall.AppliedTo))(p)...)
			if deleted {
				_, err := p.api.Firewall.Delete(ctx, firewall)
				assert.NilError(p.T, err)
			}
			assert.Check(p.T, cmp.Contains(p.Apply().Text(), "apply firewall prod-worker"))
			assert.DeepEqual(p.T, cloud.Lines(p.Guest("work-1").Open...), want)
		})
	}
}

func TestANewRoleSwapsTheFirewall(t *testing.T) {
	run(t, time.Second, func(p project) {
		p.Apply()
		p.Pools[0].Roles += ", worker"
		assert.Check(p.T, cmp.Contains(p.Apply().Text(), "take off firewall prod-control"))
		assert.Check(p.T, cmp.Len(p.server("prod-cp-1").PublicNet.Firewalls, 1))
	})
}

func TestRulesAreSplitAndCounted(t *testing.T) {
	run(t, time.Second, func(p project) {
		var sources, ports []string
		for n := range 101 {
			sources, ports = append(sources, fmt.Sprintf("198.51.100.%d/32", n)), append(ports, fmt.Sprint(1000+n))
		}
		p.Keys = append(p.Keys, "allow: {ports: [443, 443], ssh: ["+strings.Join(sources, ", ")+"]}")
		p.Apply()
		assert.Check(p.T, cmp.Len(cloud.Lines(p.Guest("work-1").Open...), 103))
		p.Keys[1] = "allow: {ports: [" + strings.Join(ports[:50], ", ") + "]}"
		p.AssertRefused("51 rules")
	})
}

func TestTheLoadBalancersServiceIsRepaired(t *testing.T) {
	run(t, time.Second, func(p project) {
		p.Pools[0].Count = 3
		p.Apply()
		ctx := p.T.Context()
		before := got(p.api.LoadBalancer.GetByName(ctx, "prod-api"))(p)
		check := before.Services[0].HealthCheck
		assert.Check(p.T, check.Protocol == "tcp" && time.Duration(check.Retries)*check.Interval+check.Timeout < 10*time.Second)
		p.await(got(p.api.LoadBalancer.DeleteService(ctx, before, 6443))(p))
		p.await(got(p.api.LoadBalancer.AddService(ctx, before, hcloud.LoadBalancerAddServiceOpts{
			Protocol: "tcp", ListenPort: new(6443), DestinationPort: new(10250), Proxyprotocol: new(false),
			HealthCheck: &hcloud.LoadBalancerAddServiceOptsHealthCheck{Protocol: "tcp", Port: new(22), Interval: new(time.Minute), Timeout: new(time.Second), Retries: new(5)},
		}))(p))
		p.await(got(p.api.LoadBalancer.AddServerTarget(ctx, before, hcloud.LoadBalancerAddServerTargetOpts{Server: p.server("prod-work-1")}))(p))
		p.Apply()
		after := got(p.api.LoadBalancer.GetByName(ctx, "prod-api"))(p)
		assert.DeepEqual(p.T, after.Services, before.Services)
		assert.DeepEqual(p.T, after.Targets, before.Targets)
	})
}

func TestEverythingIsLabelledAndKeepsOthersLabels(t *testing.T) {
	run(t, time.Second, func(p project) {
		p.Pools[0].Count = 3
		p.Apply()
		ctx, server := p.T.Context(), p.server("prod-cp-1")
		server.Labels["billing"] = "theirs"
		got(p.api.Server.Update(ctx, server, hcloud.ServerUpdateOpts{Labels: server.Labels}))(p)
		p.Keys = append(p.Keys, "labels: {team: platform}")
		p.Apply()
		assert.Equal(p.T, p.Guest("cp-1").Labels["billing"], "theirs")
		for _, labels := range []map[string]string{
			got(p.api.Network.GetByName(ctx, "prod"))(p).Labels, got(p.api.Firewall.GetByName(ctx, "prod-worker"))(p).Labels,
			got(p.api.PlacementGroup.GetByName(ctx, "prod-cp-1"))(p).Labels, got(p.api.SSHKey.GetByName(ctx, "prod-slipway"))(p).Labels,
			got(p.api.LoadBalancer.GetByName(ctx, "prod-api"))(p).Labels,
		} {
			assert.Equal(p.T, labels["team"], "platform")
		}
	})
}

func TestAKeyThatTheProjectHoldsIsUsedAndLeft(t *testing.T) {
	run(t, time.Second, func(p project) {
		held, fresh := host.KeyLine(p.Another("a").Login.PublicKey()), host.KeyLine(p.Another("b").Login.PublicKey())
		got(p.api.SSHKey.Create(p.T.Context(), hcloud.SSHKeyCreateOpts{Name: "laptop", PublicKey: held}))(p)
		p.Keys = append(p.Keys, fmt.Sprintf("sshKeys: [{key: %q}, {key: %q}]", held, fresh))
		p.Apply()
		assert.DeepEqual(p.T, p.Guest("cp-1").Keys, []string{host.KeyLine(p.Login.PublicKey()), held, fresh})

		// After recover, the project holds an earlier login key under the same name.
		own := got(p.api.SSHKey.GetByName(p.T.Context(), "prod-slipway"))(p)
		_, err := p.api.SSHKey.Delete(p.T.Context(), own)
		assert.NilError(p.T, err)
		got(p.api.SSHKey.Create(p.T.Context(), hcloud.SSHKeyCreateOpts{Name: own.Name, Labels: own.Labels, PublicKey: host.KeyLine(p.Another("c").Login.PublicKey())}))(p)
		p.Keys = p.Keys[:1]
		p.Apply()
		assert.DeepEqual(p.T, p.Names("SSH key"), []string{"laptop", "prod-slipway"})
		assert.Equal(p.T, got(p.api.SSHKey.GetByName(p.T.Context(), "prod-slipway"))(p).PublicKey, host.KeyLine(p.Login.PublicKey()))
		p.Destroy()
		p.AssertInventory([]string{"SSH key laptop"})
	})
}

func TestStrangersNamesAreRefusedTogether(t *testing.T) {
	run(t, 0, func(p project) {
		got(p.api.Firewall.Create(p.T.Context(), hcloud.FirewallCreateOpts{Name: "prod-worker"}))(p)
		got(p.api.PlacementGroup.Create(p.T.Context(), hcloud.PlacementGroupCreateOpts{Name: "prod-cp-1", Type: "spread"}))(p)
		p.Keys = append(p.Keys, "labels: {hetzner.cloud/tier: gold}")
		p.AssertRefused("firewall prod-worker", "placement group prod-cp-1", "hetzner.cloud/tier")
	})
}

func TestAddressesThatTheUserKeepsAreListed(t *testing.T) {
	run(t, time.Second, func(p project) {
		p.Pools[1].Count = 2
		p.Apply()
		first, second := p.Guest("work-1").Public.String(), p.Guest("work-2").Public.String()
		p.fake.KeepAddress("prod-work-1")
		p.fake.KeepAddress("prod-work-2")
		p.Pools[1].Count = 1
		p.Apply()
		listed := p.Destroy().Text()
		assert.Check(p.T, cmp.Len(p.Names("primary IP"), 2))
		assert.Equal(p.T, strings.Count(listed, "auto-delete is off"), 2)
		assert.Check(p.T, strings.Contains(listed, first) && strings.Contains(listed, second), listed)
	})
}

func TestAProtectedServerStopsDestroy(t *testing.T) {
	run(t, time.Second, func(p project) {
		p.Apply()
		p.fake.Protect("prod-cp-1", true)
		_, err := p.TryDestroy()
		assert.ErrorContains(p.T, err, "turn its protection off")
		p.fake.Protect("prod-cp-1", false)
		p.Destroy()
		p.AssertInventory(nil)
	})
}
