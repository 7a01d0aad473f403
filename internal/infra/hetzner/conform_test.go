package hetzner_test

import (
	"flag"
	"net/http"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"gotest.tools/v3/assert"

	"slipway/internal/infra/cloud/cloudtest"
	"slipway/internal/infra/hetzner"
	"slipway/internal/infra/hetzner/fakehetzner"
)

var full = flag.Bool("full", false, "try every fault, and not a sample")

func subject(t *testing.T) cloudtest.Subject {
	s := cloudtest.Subject{
		Driver:        hetzner.New,
		Fake:          func(_ *testing.T, settings cloudtest.Settings) cloudtest.Fake { return fakehetzner.New(settings) },
		Specification: cloudtest.SpecPath(t, "hetzner.json"),
		Provider:      "hetzner", Location: "location: fsn1", Nowhere: "location: atlantis1",
		Label: func(key string) string { return "labels: {" + key + ": set}" },
		Small: "cx23", Large: "cx33",
	}
	if !*full {
		s.Stride = 7
	}
	return s
}

func TestConformance(t *testing.T) { cloudtest.Conform(t, subject(t)) }

// project is a World, with the fake's own controls and a client for what its owner does by hand.
type project struct {
	*cloudtest.World
	fake *fakehetzner.Fake
	api  *hcloud.Client
}

func run(t *testing.T, delay time.Duration, test func(project)) {
	t.Helper()
	subject(t).Run(t, cloudtest.Settings{Delay: delay}, func(w *cloudtest.World) {
		env := w.Fake.Env(cloudtest.URL)
		test(project{w, w.Fake.(*fakehetzner.Fake), hcloud.NewClient(
			hcloud.WithEndpoint(env["HCLOUD_ENDPOINT"]), hcloud.WithToken(env["HCLOUD_TOKEN"]), hcloud.WithHTTPClient(&http.Client{Transport: w.Transport}),
		)})
	})
}

// got takes the results of one of the SDK's calls, and demands success once it is given the project.
func got[T any](result T, _ *hcloud.Response, err error) func(project) T {
	return func(p project) T {
		p.T.Helper()
		assert.NilError(p.T, err)
		return result
	}
}

func (p project) await(actions ...*hcloud.Action) {
	p.T.Helper()
	assert.NilError(p.T, p.api.Action.WaitFor(p.T.Context(), actions...))
}

func (p project) server(name string) *hcloud.Server {
	p.T.Helper()
	return got(p.api.Server.GetByName(p.T.Context(), name))(p)
}
