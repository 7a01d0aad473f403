package cloudtest

import (
	"cmp"
	"slices"
	"strings"

	"gotest.tools/v3/assert"

	"slipway/internal/fail"
)

func refusalScenarios() []scenario {
	refuses := func(name string, spoil func(*World) (words []string)) scenario {
		return scenario{"preflight refuses " + name, func(w *World) {
			w.Pools = FullPools()
			w.AssertRefused(spoil(w)...)
			w.AssertInventory(nil)
		}}
	}
	return []scenario{
		{"preflight refuses missing credentials", func(w *World) { badCredentials(w, func(string) string { return "" }) }},
		{"preflight refuses rejected credentials", func(w *World) {
			badCredentials(w, func(good string) string { return good + "0" })
		}},
		refuses("a location", func(w *World) []string {
			w.Keys[0] = w.Subject.Nowhere
			file := w.Config().Provider.Cloud()
			return []string{cmp.Or(file.Region, file.Locations[0])}
		}),
		refuses("a type and an image at once", func(w *World) []string {
			w.Pools[0].Keys, w.Pools[1].Keys = "type: z9.vast", "image: plan-9"
			return []string{"z9.vast", "plan-9"}
		}),
		refuses("an existing network that does not exist", func(w *World) []string {
			w.Keys = append(w.Keys, "existingNetwork: imagined")
			return []string{"imagined"}
		}),
		{"a long name is refused or works, and never fails midway", longNames},
		{"the network of a cluster that exists cannot change", changedNetwork},
		{"destroy refuses an account that never held the cluster", wrongAccount},
	}
}

func badCredentials(w *World, spoil func(string) string) {
	var variables []string
	for name, value := range w.Fake.Env(URL) {
		if strings.Contains(value, Secret) {
			w.T.Setenv(name, spoil(value))
			variables = append(variables, name)
		}
	}
	text := w.AssertRefused()
	// The SDK of AWS takes two, and one is enough to lead to both.
	prefix, _, _ := strings.Cut(variables[0], "_")
	assert.Check(w.T, strings.Contains(text, prefix+"_"), "none of %v is named: %s", variables, text)
	w.AssertInventory(nil)
}

// longNames tries the lengths around each limit that a cloud has. Its fake knows which names it would take.
func longNames(w *World) {
	w.Pools = FullPools()
	var refused []int
	for _, length := range []int{20, 24, 26, 28, 30, 40, 56, 63} {
		c := w.Another(strings.Repeat("n", length))
		if _, err := c.TryPlan(); fail.KindOf(err) == fail.Refused {
			c.AssertRefused()
			refused = append(refused, length)
		} else {
			c.Apply()
			c.Destroy()
		}
		c.AssertInventory(nil)
	}
	assert.Check(w.T, slices.Contains(refused, 63) && !slices.Contains(refused, 20), "refused: %v", refused)
}

func changedNetwork(w *World) {
	w.Apply()
	w.Keys = append(w.Keys, "network: 10.8.0.0/16")
	w.AssertRefused("10.8.0.0/16")
	w.Fake.AddNetwork("shared", w.Store.Read().Network)
	w.Keys = []string{w.Subject.Location, "existingNetwork: shared"}
	w.AssertRefused()
}

func wrongAccount(w *World) {
	w.Apply()
	elsewhere := NewWorld(w.T, w.Subject, Settings{})
	elsewhere.UID, elsewhere.Login, elsewhere.Store = w.UID, w.Login, w.Store
	_, err := elsewhere.TryDestroy()
	assert.Equal(w.T, fail.KindOf(err), fail.Refused, "destroy would go on to delete the state: %v", err)

	w.Destroy()
	assert.Check(w.T, strings.Contains(elsewhere.Destroy().Text(), "warning: nothing of the cluster is left in this account"))
}
