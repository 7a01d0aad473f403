package fakehetzner_test

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/infra/cloud/cloudtest"
	"slipway/internal/infra/hetzner/fakehetzner"
)

func run(t *testing.T, test func(*testing.T, *fakehetzner.Fake, *hcloud.Client)) {
	synctest.Test(t, func(t *testing.T) {
		fake := fakehetzner.New(cloudtest.Settings{Delay: time.Second, Specification: cloudtest.SpecPath(t, "hetzner.json")})
		env := fake.Env(cloudtest.URL)
		test(t, fake, hcloud.NewClient(
			hcloud.WithEndpoint(env["HCLOUD_ENDPOINT"]), hcloud.WithToken(env["HCLOUD_TOKEN"]), hcloud.WithRetryOpts(hcloud.RetryOpts{}),
			hcloud.WithHTTPClient(&http.Client{Transport: &cloudtest.Transport{Fake: fake}}),
		))
	})
}

func private(name string) hcloud.ServerCreateOpts {
	return hcloud.ServerCreateOpts{
		Name: name, ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: "debian-13"},
		Location: &hcloud.Location{Name: "fsn1"}, PublicNet: &hcloud.ServerCreatePublicNet{},
	}
}

func TestAServerWithNoInterfaceIsMadeButDoesNotStart(t *testing.T) {
	run(t, func(t *testing.T, fake *fakehetzner.Fake, api *hcloud.Client) {
		ctx := t.Context()
		made, _, err := api.Server.Create(ctx, private("inner"))
		assert.NilError(t, err)
		_, _, err = api.Server.Poweron(ctx, made.Server)
		assert.Check(t, hcloud.IsError(err, hcloud.ErrorCodeLocked), err)
		assert.NilError(t, api.Action.WaitFor(ctx, made.Action))
		assert.ErrorContains(t, api.Action.WaitFor(ctx, made.NextActions...), "no network interface")
		assert.Check(t, !fake.Guests()[0].Running)

		fake.AddNetwork("own", netip.MustParsePrefix("10.0.0.0/16"))
		network, _, err := api.Network.GetByName(ctx, "own")
		assert.NilError(t, err)
		attached, _, err := api.Server.AttachToNetwork(ctx, made.Server, hcloud.ServerAttachToNetworkOpts{Network: network})
		assert.NilError(t, err)
		assert.NilError(t, api.Action.WaitFor(ctx, attached))
		_, _, err = api.Server.Poweron(ctx, made.Server)
		assert.NilError(t, err)
		assert.Check(t, fake.Guests()[0].Running && fake.Guests()[0].Private.String() == "10.0.0.2")
	})
}

func TestTheRateLimitRefillsOneASecond(t *testing.T) {
	run(t, func(t *testing.T, fake *fakehetzner.Fake, api *hcloud.Client) {
		fake.Spend(3599)
		for range 2 {
			_, err := api.Location.All(t.Context())
			assert.NilError(t, err)
			_, err = api.Location.All(t.Context())
			assert.Check(t, hcloud.IsError(err, hcloud.ErrorCodeRateLimitExceeded), err)
			time.Sleep(time.Second)
		}
		assert.Equal(t, fake.Usage(), fakehetzner.Usage{Requests: 4, Limited: 2})
	})
}

func TestAGroupHoldsTen(t *testing.T) {
	run(t, func(t *testing.T, fake *fakehetzner.Fake, api *hcloud.Client) {
		group, _, err := api.PlacementGroup.Create(t.Context(), hcloud.PlacementGroupCreateOpts{Name: "spread", Type: "spread"})
		assert.NilError(t, err)
		for n := range 11 {
			options := private(strings.Repeat("s", n+1))
			options.PlacementGroup = group.PlacementGroup
			_, _, err := api.Server.Create(t.Context(), options)
			assert.Equal(t, err != nil, n == 10)
		}
		assert.Check(t, cmp.Len(fake.Violations(), 1))
	})
}

func TestRequestsAreCheckedAgainstTheSpecification(t *testing.T) {
	if cloudtest.SpecPath(t, "hetzner.json") == "" {
		t.Skip("there is no specification")
	}
	run(t, func(t *testing.T, fake *fakehetzner.Fake, api *hcloud.Client) {
		request, err := api.NewRequest(t.Context(), http.MethodPost, "/firewalls", strings.NewReader(`{"name": "wall", "rule": []}`))
		assert.NilError(t, err)
		_, err = api.Do(request, nil)
		assert.NilError(t, err)
		assert.DeepEqual(t, fake.Violations(), []string{"POST /v1/firewalls: unknown key rule"})
	})
}
