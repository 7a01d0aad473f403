package cloudtest

import (
	"regexp"
	"strings"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/infra/infratest"
)

// adviceScenarios do what slipway itself tells a user to, and demand a cluster at the end.
func adviceScenarios() []scenario {
	follows := func(key, wrong string) scenario {
		return scenario{"the first " + key + " that a refusal offers works", func(w *World) {
			w.Pools[1].Keys = key + ": " + wrong
			w.Pools[1].Keys = key + ": " + w.FirstOffered()
			w.Apply()
		}}
	}
	return []scenario{
		{"the file that init writes works", starterFile},
		follows("type", "z9.vast"),
		follows("image", "plan-9"),
	}
}

// starterFile takes the place from init's file, which leaves all else to the defaults, and the longest name that init gives a cloud's cluster.
func starterFile(w *World) {
	starter := config.NewStarter(strings.Repeat("n", 50))
	starter.Provider = w.Provider
	text, err := starter.File()
	assert.NilError(w.T, err)
	file, err := config.Parse(text, config.Source{Name: "slipway.yaml"})
	assert.NilError(w.T, err)

	c := w.Another(file.Name)
	c.Keys = regexp.MustCompile(`(?m)^    (\w+: \S+)$`).FindStringSubmatch(string(text))[1:]
	c.Pools = []infratest.Pool{infratest.ControlPlanes(3), infratest.Workers(1)}
	c.Apply()
}
