package config_test

import (
	"fmt"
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
				starter := config.Starter{
					Name: "demo", Provider: provider, Distribution: distribution, ControlPlanes: size[0], Workers: size[1], Schema: "schema.json",
				}
				if provider == "ssh" {
					starter.ControlPlaneHosts, starter.WorkerHosts = numberedHosts("cp", size[0]), numberedHosts("work", size[1])
				}
				text := starterText(t, starter)
				c := mustParse(t, text)
				assert.Equal(t, c.Provider.Name(), provider)
				assert.Equal(t, c.Kubernetes.Distribution, distribution)
				assert.Equal(t, len(c.Nodes()), size[0]+size[1])
				assert.Equal(t, mustParse(t, suggestion.ReplaceAllString(text, "$1")).Kubernetes.Version, "1.37")
			}
		}
	}
}

func numberedHosts(prefix string, count int) (hosts []config.Host) {
	for n := range count {
		hosts = append(hosts, config.Host{Address: fmt.Sprint(prefix, n)})
	}
	return hosts
}

func TestAStarterKeepsItsLogins(t *testing.T) {
	for text, want := range map[string]config.Host{
		"no":                         {Address: "no"},
		"ops@10.0.0.1":               {Address: "10.0.0.1", User: "ops"},
		"ssh://ana@corp@a.test:2222": {Address: "a.test", User: "ana@corp", Port: 2222},
		"2001:DB8::1":                {Address: "2001:db8::1"},
		"007@[2001:db8::1]:22":       {Address: "2001:db8::1", User: "007", Port: 22},
	} {
		login, err := config.ParseLogin(text)
		assert.NilError(t, err)
		c := mustParse(t, starterText(t, config.Starter{
			Name: "demo", Provider: "ssh", Distribution: "plain", Key: "/my keys/#1: a", Bastion: &config.Host{Address: "jump"},
			ControlPlaneHosts: []config.Host{login},
		}))
		assert.Equal(t, c.Pools[0].Hosts[0], want)
		assert.Equal(t, c.Provider.SSH.Key, "/my keys/#1: a")
		assert.Equal(t, c.Provider.SSH.User, "", "the bastion would take it")
	}
	for _, text := range []string{"", "ops@", "a:0", "a:ssh", "10.0.0.256", "-oProxyCommand=x", "a}", "a b@c"} {
		_, err := config.ParseLogin(text)
		assert.ErrorContains(t, err, "is not a host", text)
	}
}
