package registry

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/distro/distrotest"
)

type schema struct {
	Enum       []string
	Properties map[string]schema
}

func fileSchema(t *testing.T) schema {
	data, err := config.Schema()
	assert.NilError(t, err)
	var root schema
	assert.NilError(t, json.Unmarshal(data, &root))
	return root
}

// starter returns the file that `slipway init` writes for the provider.
func starter(t *testing.T, provider string) *config.Cluster {
	choices := config.NewStarter("demo")
	choices.Provider = provider
	if provider == "ssh" {
		choices.ControlPlaneHosts = []config.Host{{Address: "192.0.2.1"}}
	}
	text, err := choices.File()
	assert.NilError(t, err)
	cfg, err := config.Parse(text, config.Source{Name: "test", Dir: t.TempDir()})
	assert.NilError(t, err)
	return cfg
}

func TestEveryCloudOfTheSchemaHasARow(t *testing.T) {
	inSchema := fileSchema(t).Properties["provider"].Properties
	for _, notCloud := range []string{"local", "ssh", "gke", "kubeconfig"} {
		delete(inSchema, notCloud)
	}
	assert.DeepEqual(t, slices.Sorted(maps.Keys(clouds)), slices.Sorted(maps.Keys(inSchema)))
	for name := range clouds {
		cfg := starter(t, name)
		assert.Assert(t, cfg.Provider.Cloud() != nil, "the struct of %s in package config lacks a cloud's methods", name)
		charts := CloudCharts(cfg)
		assert.Check(t, charts.Controller != nil && charts.Storage != nil, "%s lacks a chart", name)
	}
}

func TestEveryDistributionOfTheSchemaHasARow(t *testing.T) {
	inSchema := fileSchema(t).Properties["kubernetes"].Properties["distribution"].Enum
	assert.DeepEqual(t, slices.Sorted(maps.Keys(distributions)), slices.Sorted(slices.Values(inSchema)))
}

func TestServicesAndManifestsWaitOnlyForWhatExists(t *testing.T) {
	for name, distribution := range distributions {
		t.Run(name, func(t *testing.T) { distrotest.CheckDependencies(t, name, distribution) })
	}
}

func TestProviderIDs(t *testing.T) {
	for provider, want := range map[string]string{
		"hetzner": "hcloud://7", "linode": "linode://7", "aws": "aws:///zone/7", "local": "", "ssh": "",
	} {
		assert.Check(t, cmp.Equal(ProviderID(starter(t, provider), "7", "zone"), want))
	}
}

func TestANameWithoutARowFallsThroughToNothing(t *testing.T) {
	cfg := starter(t, "local")
	cfg.Kubernetes.Distribution = "other"
	assert.Check(t, cmp.Panics(func() { Distribution(cfg) }))

	_, err := AttachedAccess(t.Context(), cfg.Provider)
	assert.Error(t, err, "the provider local does not attach to a cluster")
}
