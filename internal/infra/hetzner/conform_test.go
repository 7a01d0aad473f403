package hetzner_test

import (
	"flag"
	"testing"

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
