package linode_test

import (
	"flag"
	"testing"

	"github.com/linode/linodego/v2"

	"slipway/internal/infra/cloud/cloudtest"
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
