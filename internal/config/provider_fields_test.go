package config_test

import (
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
)

func TestStartersOfferEveryProviderWithMachinesAndEveryDistribution(t *testing.T) {
	assert.DeepEqual(t, config.StarterProviders()[:5], []string{"local", "ssh", "hetzner", "linode", "aws"})
	assert.DeepEqual(t, config.StarterDistributions()[:3], []string{"plain", "kubeadm", "rke2"})
}

func TestACloneHasItsOwnCloud(t *testing.T) {
	for _, name := range config.StarterProviders() {
		starter := config.NewStarter("demo")
		starter.Provider = name
		starter.ControlPlaneHosts = numberedHosts("cp", 1)
		original := mustParse(t, starterText(t, starter))
		before := toJSON(t, original)

		cloned := *original
		cloned.Provider = original.Provider.Clone()
		assert.Equal(t, toJSON(t, &cloned), before)
		if name == "local" || name == "ssh" {
			continue
		}
		cloned.Provider.Cloud().ExistingNetwork = "other"
		assert.Assert(t, toJSON(t, &cloned) != before)
		assert.Equal(t, toJSON(t, original), before)
	}
}
