package linode_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/linode/linodego/v2"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/host"
	"slipway/internal/hostinfo"
	"slipway/internal/infra/cloud/cloudtest"
	"slipway/internal/infra/infratest"
)

func TestInterfaceModelFollowsTheAccount(t *testing.T) {
	for _, c := range []struct {
		allowed linodego.InterfacesForNewLinodes
		helper  bool
		want    linodego.InterfaceGeneration
	}{
		{linodego.LinodeDefaultButLegacyConfigAllowed, true, linodego.GenerationLegacyConfig},
		{linodego.LegacyConfigDefaultButLinodeAllowed, false, linodego.GenerationLinode},
		{linodego.LinodeOnly, true, linodego.GenerationLinode},
	} {
		inDefaultAccount(t, func(w *cloudtest.World) {
			fakeOf(w).SetAccount(c.allowed, c.helper)
			w.Apply()
			assert.Equal(w.T, must(console(w).ListInstances(w.T.Context(), nil))[0].InterfaceGeneration, c.want)
		})
	}
}

func TestModelsMixWhenTheSettingChanges(t *testing.T) {
	inDefaultAccount(t, func(w *cloudtest.World) {
		w.Apply()
		fakeOf(w).SetAccount(linodego.LinodeOnly, true)
		w.Pools[1].Count = 2
		w.Apply()
		assert.NilError(w.T, console(w).DeleteFirewall(w.T.Context(), firewallNamed(w, "prod-worker").ID))
		w.Apply()
		assert.Check(w.T, cmp.Len(must(console(w).ListFirewallDevices(w.T.Context(), firewallNamed(w, "prod-worker").ID, nil)), 1+2))
	})
}

func TestIPv6NeedsAPublicInterface(t *testing.T) {
	for _, ipv6 := range []bool{true, false} {
		inEachModel(t, func(w *cloudtest.World) {
			w.Pools, w.Keys = cloudtest.FullPools(), append(w.Keys, fmt.Sprintf("publicNet: {ipv6: %t}", ipv6))
			w.Apply()
			machines := w.Store.Read().Machines
			assert.Equal(w.T, machines["work-1"].Server.IPv6.IsValid(), ipv6)
			assert.Equal(w.T, machines["work-1"].Address, w.Guest("work-1").Public.String())
			assert.Check(w.T, !machines["inner-1"].Server.IPv6.IsValid() && machines["inner-1"].Address == w.Guest("inner-1").Private.String())
		})
	}
}

func TestAPrivateMachineThatLostItsTagKeepsItsAddress(t *testing.T) {
	inDefaultAccount(t, func(w *cloudtest.World) {
		w.Pools = cloudtest.FullPools()
		w.Apply()
		before := w.Store.Read().Machines["inner-1"]
		inner := func() linodego.Instance {
			return must(console(w).ListInstances(w.T.Context(), &linodego.ListOptions{Filter: `{"label":"prod-inner-1"}`}))[0]
		}
		tags := slices.DeleteFunc(inner().Tags, func(tag string) bool { return tag == "slipway/private" })
		must(console(w).UpdateInstance(w.T.Context(), inner().ID, linodego.InstanceUpdateOptions{Tags: tags}))
		w.Apply()
		assert.Equal(w.T, w.Store.Read().Machines["inner-1"], before)
		assert.Check(w.T, cmp.Contains(inner().Tags, "slipway/private"))
	})
}

func TestPrivateMachinesLeaveOverAVLAN(t *testing.T) {
	inEachModel(t, func(w *cloudtest.World) {
		w.Pools = cloudtest.FullPools()
		w.Apply()
		inner, bastion := w.Guest("inner-1"), w.Guest("bastion")
		onVLAN := func(g cloudtest.Guest) string { return strings.Replace(g.Private.String(), "10.0.", "198.18.", 1) }
		assert.Equal(w.T, inner.Exit, bastion.Private)
		assert.Check(w.T, cmp.Contains(string(inner.UserData), "gateway.sh "+onVLAN(inner)+"/16 "+onVLAN(bastion)))
		assert.Check(w.T, cmp.Contains(string(bastion.UserData), "masquerade.sh "+onVLAN(bastion)+"/16 198.18.0.0/16"))
	})
}

func TestFlatcarIsTheNewestUploadInTheRegion(t *testing.T) {
	inEachModel(t, func(w *cloudtest.World) {
		w.Pools[1].Keys = "image: flatcar, private: true"
		fakeOf(w).UploadFlatcar("flatcar-elsewhere", "us-ord")
		w.AssertRefused("image-upload --region us-east --label flatcar")
		var ids []string
		for _, label := range []string{"flatcar-old", "Flatcar-new", "other"} {
			ids = append(ids, fakeOf(w).UploadFlatcar(label, "us-east"))
			time.Sleep(time.Hour)
		}
		w.Apply()
		assert.Equal(w.T, must(console(w).ListInstances(w.T.Context(), &linodego.ListOptions{Filter: `{"label":"prod-work-1"}`}))[0].Image, ids[1])
		assert.Equal(w.T, w.Store.Read().Machines["work-1"].Server.Family, hostinfo.Flatcar)
		assert.Check(w.T, cmp.Contains(string(w.Guest("work-1").UserData), `"ignition"`))
	})
}

func TestAdviceForALinodeWithoutAProfile(t *testing.T) {
	inDefaultAccount(t, func(w *cloudtest.World) {
		ctx, api := w.T.Context(), console(w)
		loseProfile := func() (id int) {
			fakeOf(w).StopServer("prod-cp-1")
			id = must(api.ListInstances(ctx, &linodego.ListOptions{Filter: `{"label":"prod-cp-1"}`}))[0].ID
			assert.NilError(w.T, api.DeleteInstanceConfig(ctx, id, must(api.ListInstanceConfigs(ctx, id, nil))[0].ID))
			_, err := w.TryApply()
			assert.ErrorContains(w.T, err, "give it one that boots its disk")
			assert.ErrorContains(w.T, err, "delete the Linode")
			return id
		}
		w.Apply()
		id := loseProfile()
		disk := &linodego.InstanceConfigDevice{DiskID: must(api.ListInstanceDisks(ctx, id, nil))[0].ID}
		must(api.CreateInstanceConfig(ctx, id, linodego.InstanceConfigCreateOptions{Label: "mine", Devices: linodego.InstanceConfigDeviceMap{SDA: disk}}))
		w.Apply()

		assert.NilError(w.T, api.DeleteInstance(ctx, loseProfile()))
		w.Apply()
	})
}

func TestRootGetsTheKeys(t *testing.T) {
	inDefaultAccount(t, func(w *cloudtest.World) {
		users := host.KeyLine(w.Another("user").Login.PublicKey())
		w.Keys = append(w.Keys, fmt.Sprintf("sshKeys: [{key: %q}]", users))
		w.Apply()
		assert.DeepEqual(w.T, w.Guest("cp-1").Keys, []string{host.KeyLine(w.Login.PublicKey()), users})
	})
}

func TestAPoolNameTooLongForATagOrAGroup(t *testing.T) {
	inDefaultAccount(t, func(w *cloudtest.World) {
		long := strings.Repeat("p", 45)
		w.Pools = append(w.Pools[:1], infratest.Pool{Name: long + "a", Roles: "worker", Count: 1}, infratest.Pool{Name: long + "b", Roles: "worker", Count: 1})
		w.Apply()
		assert.Check(w.T, cmp.Len(w.Names("placement group"), 3))
		w.Destroy()
		w.AssertInventory(nil)
	})
}

func TestNinetyMachinesStayInsideTheRateLimits(t *testing.T) {
	for _, image := range []string{"debian-13", "flatcar"} {
		subject(t, linodego.LegacyConfigOnly).Run(t, cloudtest.Settings{Delay: 6 * time.Second, PageSize: 25}, func(w *cloudtest.World) {
			fakeOf(w).UploadFlatcar("flatcar", "us-east")
			w.Pools[0].Count, w.Pools[1].Count, w.Pools[1].Keys = 3, 87, "image: "+image
			_, err := w.TryApply()
			assert.NilError(w.T, err)
			w.T.Logf("90 machines, with %s on the workers, took %d calls", image, len(w.Transport.Calls()))
			assert.Equal(w.T, len(w.Platform.Machines()), 90)
			// Each command paces only itself.
			time.Sleep(time.Minute)
			w.Destroy()
			assert.Equal(w.T, fakeOf(w).Throttled(), 0)
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	inDefaultAccount(t, func(w *cloudtest.World) {
		for range 200 {
			must(console(w).ListVPCs(w.T.Context(), nil))
		}
		w.Plan()
		assert.Equal(w.T, fakeOf(w).Throttled(), 1)
	})
}

func TestRefusals(t *testing.T) {
	for name, spoil := range map[string]func(*cloudtest.World) (words []string){
		"a region with no VPCs": func(w *cloudtest.World) []string {
			w.Keys[0] = "region: ap-west"
			return []string{"VPCs, Metadata", "us-ord"}
		},
		"a region without the one model that is allowed": func(w *cloudtest.World) []string {
			w.Keys[0] = "region: us-den-1"
			fakeOf(w).SetAccount(linodego.LinodeOnly, true)
			return []string{"Linode Interfaces"}
		},
		"an account in which nothing would set addresses": func(w *cloudtest.World) []string {
			fakeOf(w).SetAccount(linodego.LegacyConfigOnly, false)
			return []string{"Network Helper"}
		},
		"an image without cloud-init and a type that is sold out": func(w *cloudtest.World) []string {
			w.Pools[0].Keys, w.Pools[1].Keys = "image: linode/slackware15.0", "type: g1-gpu-rtx6000-1"
			return []string{"cloud-init", "sold out"}
		},
		"a disk larger than the type's": func(w *cloudtest.World) []string {
			w.Pools[1].Keys = "disk: 81"
			return []string{"80 GB", "g6-standard-4"}
		},
		"a name that starts with a digit": func(w *cloudtest.World) []string {
			w.Name = "1st"
			return []string{"start with a letter"}
		},
		"more rules than a firewall holds": func(w *cloudtest.World) []string {
			w.Keys = append(w.Keys, allowPorts(301))
			return []string{"needs 26 rules"}
		},
		"an existing VPC without the subnet": func(w *cloudtest.World) []string {
			w.Fake.AddNetwork("shared", w.Config().Network.Pods)
			w.Keys = append(w.Keys, "existingNetwork: shared")
			return []string{"no subnet 10.0.0.0/16"}
		},
		"someone else's VPC and firewall with the cluster's names": func(w *cloudtest.World) []string {
			w.Fake.AddNetwork("prod", w.Config().Provider.Cloud().Network)
			must(console(w).CreateFirewall(w.T.Context(), linodego.FirewallCreateOptions{
				Label: "prod-worker", Rules: linodego.FirewallRulesCreateOptions{InboundPolicy: "DROP", OutboundPolicy: "DROP"},
			}))
			return []string{"VPC named prod ", "firewall named prod-worker"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inDefaultAccount(t, func(w *cloudtest.World) {
				words := spoil(w)
				found := w.Platform.Inventory()
				w.AssertRefused(words...)
				w.Destroy()
				w.AssertInventory(found)
			})
		})
	}
}

func TestARegionWithoutPlacementGroupsIsAWarning(t *testing.T) {
	inDefaultAccount(t, func(w *cloudtest.World) {
		w.Keys[0] = "region: us-den-1"
		assert.Check(w.T, cmp.Contains(w.Apply().Text(), "us-den-1 has no placement groups"))
		assert.Equal(w.T, w.Guest("cp-1").Group, "")
	})
}

func TestPrices(t *testing.T) {
	inDefaultAccount(t, func(w *cloudtest.World) {
		w.Pools[0].Count = 3
		assert.Equal(w.T, fmt.Sprintf("%.2f", *w.Plan().Price.After), "106.00")
		w.Pools[1].Keys = "type: g8-dedicated-4-2" // 0.07 an hour, with no cap
		assert.Equal(w.T, fmt.Sprintf("%.2f", *w.Plan().Price.After), "133.10")
		w.Keys[0], w.Pools[1].Keys = "region: br-gru", ""
		assert.Equal(w.T, fmt.Sprintf("%.2f", *w.Plan().Price.After), "148.40")

		w.Transport.Inject(func(call cloudtest.Call) (fault cloudtest.Fault) {
			if strings.HasSuffix(call.Operation, "/nodebalancers/types") {
				fault.Status = http.StatusInternalServerError
			}
			return fault
		})
		assert.Check(w.T, w.Plan().Price.After == nil)
	})
}
