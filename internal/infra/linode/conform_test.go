package linode_test

import (
	"flag"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/linode/linodego/v2"
	"gotest.tools/v3/assert"

	"slipway/internal/infra/cloud/cloudtest"
	"slipway/internal/infra/infratest"
	"slipway/internal/infra/linode"
	"slipway/internal/infra/linode/fakelinode"
)

var full = flag.Bool("full", false, "try a fault at every call, not at some")

// subject is an account that allows those interface models.
func subject(t *testing.T, interfaces linodego.InterfacesForNewLinodes) cloudtest.Subject {
	s := cloudtest.Subject{
		Driver: linode.New,
		Fake: func(_ *testing.T, settings cloudtest.Settings) cloudtest.Fake {
			fake := fakelinode.New(settings)
			fake.SetAccount(interfaces, true)
			return fake
		},
		Specification: cloudtest.SpecPath(t, "linode.json"),
		Provider:      "linode", Location: "region: us-east", Nowhere: "region: xx-moon",
		Label: func(key string) string { return "tags: [" + key + "]" },
		Small: "g6-standard-2", Large: "g6-standard-4",
	}
	if !*full {
		s.Stride = 5
	}
	return s
}

func eachModel(t *testing.T, test func(*testing.T, cloudtest.Subject)) {
	for _, interfaces := range []linodego.InterfacesForNewLinodes{linodego.LegacyConfigOnly, linodego.LinodeOnly} {
		t.Run(string(interfaces), func(t *testing.T) { test(t, subject(t, interfaces)) })
	}
}

func TestConformance(t *testing.T) { eachModel(t, cloudtest.Conform) }

// A Flatcar machine takes four changes to make, and a run may end between any two.
func TestFlatcarConformance(t *testing.T) {
	eachModel(t, func(t *testing.T, s cloudtest.Subject) {
		infratest.Conform(t, infratest.Subject{
			Begin: func(t *testing.T, test func(*infratest.Cluster)) {
				s.Run(t, slow(), func(w *cloudtest.World) {
					fakeOf(w).UploadFlatcar("flatcar", "us-east")
					test(w.Cluster)
				})
			},
			Pools:  []infratest.Pool{{Name: "cp", Roles: "control-plane, etcd, worker", Count: 1, Keys: "image: flatcar"}},
			Stride: min(s.Stride, 2),
		})
	})
}

func slow() cloudtest.Settings { return cloudtest.Settings{Delay: 2 * time.Second} }

func fakeOf(w *cloudtest.World) *fakelinode.Fake { return w.Fake.(*fakelinode.Fake) }

// inEachModel runs the test on a cluster that does not exist yet.
func inEachModel(t *testing.T, test func(*cloudtest.World)) {
	eachModel(t, func(t *testing.T, s cloudtest.Subject) { s.Run(t, slow(), test) })
}

func inDefaultAccount(t *testing.T, test func(*cloudtest.World)) {
	subject(t, linodego.LinodeDefaultButLegacyConfigAllowed).Run(t, slow(), test)
}

// console is the user's own client.
func console(w *cloudtest.World) *linodego.Client {
	api, err := linodego.NewClient(&http.Client{Transport: w.Transport})
	assert.NilError(w.T, err)
	return api.SetToken(w.Fake.Env(cloudtest.URL)["LINODE_TOKEN"]).SetRetryCount(0)
}

// must turns a failure of the console into a failure of the test.
func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func firewallNamed(w *cloudtest.World, label string) linodego.Firewall {
	w.T.Helper()
	firewalls := must(console(w).ListFirewalls(w.T.Context(), nil))
	i := slices.IndexFunc(firewalls, func(f linodego.Firewall) bool { return f.Label == label })
	assert.Assert(w.T, i >= 0, "there is no firewall %s", label)
	return firewalls[i]
}
