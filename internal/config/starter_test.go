package config_test

import (
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
)

func starterText(t testing.TB, starter config.Starter) string {
	text, err := starter.File()
	assert.NilError(t, err)
	return string(text)
}

func TestStarterTakesAnyName(t *testing.T) {
	for name, want := range map[string]string{
		"demo": "demo", "My Project_2": "my-project-2", "null": "null", "007": "007", "..": "demo", "": "demo",
		strings.Repeat("a", 63): strings.Repeat("a", 20),
	} {
		c := mustParse(t, starterText(t, config.NewStarter(name)))
		assert.Equal(t, c.Name, want)
		assert.Equal(t, len(c.Nodes()), 1)
		assert.Assert(t, c.Warnings() == nil)
	}
}

func TestEveryStarterAndItsSuggestionsParse(t *testing.T) {
	suggestion := regexp.MustCompile(`(?m)^# (\w+:$| )`)
	for _, provider := range config.StarterProviders() {
		for _, distribution := range config.StarterDistributions() {
			for _, size := range [][2]int{{1, 0}, {3, 0}, {5, 100}} {
				text := starterText(t, config.Starter{
					Name: "demo", Provider: provider, Distribution: distribution, ControlPlanes: size[0], Workers: size[1], Schema: "schema.json",
				})
				c := mustParse(t, text)
				assert.Equal(t, c.Provider.Name(), provider)
				assert.Equal(t, c.Kubernetes.Distribution, distribution)
				assert.Equal(t, len(c.Nodes()), size[0]+size[1])
				assert.Equal(t, mustParse(t, suggestion.ReplaceAllString(text, "$1")).Kubernetes.Version, "1.37")
			}
		}
	}
}
