package commands

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"pgregory.net/rapid"

	"slipway/internal/config"
	"slipway/test/leak"
	"slipway/test/sim"
)

// secretKeys lists the paths under which the type can hold a secret.
func secretKeys(prefix string, t reflect.Type) (keys []string) {
	switch {
	case t == reflect.TypeFor[config.Secret]() || t == reflect.TypeFor[config.Values]():
		return []string{strings.TrimPrefix(prefix, ".")}
	case slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()):
		return secretKeys(prefix, t.Elem())
	case t.Kind() != reflect.Struct || !strings.HasPrefix(t.PkgPath(), "slipway/"):
		return nil
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous {
			keys = append(keys, secretKeys(prefix, field.Type)...)
		} else if field.IsExported() && name != "-" {
			keys = append(keys, secretKeys(prefix+"."+name, field.Type)...)
		}
	}
	return keys
}

func TestEveryKindOfSecretGetsACanary(t *testing.T) {
	// Certificates are public, and a secret among the values of RKE2's charts is refused.
	covered := []string{"pki.ca.cert", "pki.ca.etcd.cert", "pki.ca.frontProxy.cert", "kubernetes.bundled.values"}
	for _, kind := range secretKinds {
		covered = append(covered, kind.key)
	}
	inFile := append(secretKeys("", reflect.TypeFor[config.Cluster]()), inManifest)
	assert.DeepEqual(t, slices.Sorted(slices.Values(covered)), slices.Sorted(slices.Values(inFile)))
}

// fileVersion is the file after an edit, and what else has happened since the one before was applied.
type fileVersion struct {
	plantings map[string]planting
	// recovered loses the last applied file, as a state from the control planes lacks it.
	recovered bool
	// madeReadable is a chmod by hand of every file on the nodes.
	madeReadable bool
	// keepsSecretFiles leaves the secrets of the version before where they can still be read.
	keepsSecretFiles bool
}

// editPairs draws a file with a secret of every kind, and then two edits of it.
var editPairs = rapid.Custom(func(t *rapid.T) []fileVersion {
	first := fileVersion{plantings: map[string]planting{}}
	for _, kind := range secretKinds {
		first.plantings[kind.key] = planting{form: asSecret, value: leak.NewCanary(kind.key)}
	}
	versions := []fileVersion{first}
	for number := range 2 {
		next := fileVersion{
			plantings: maps.Clone(versions[number].plantings),
			recovered: rapid.Bool().Draw(t, "recovered"), madeReadable: rapid.Bool().Draw(t, "chmod"),
		}
		for _, kind := range secretKinds {
			fresh := leak.NewCanary(fmt.Sprintf("%s of edit %d", kind.key, number+1))
			next.plantings[kind.key] = drawEdit(t, kind, next.plantings[kind.key], fresh)
		}
		versions = append(versions, next)
	}
	return versions
})

func drawEdit(t *rapid.T, kind secretKind, was planting, fresh leak.Canary) planting {
	moved := rapid.Bool().Draw(t, "moved")
	edits := []planting{
		{form: leftOut, value: was.value, moved: moved},
		{form: asSecret, value: fresh, moved: moved},
		// This leaves it alone, moves it, or makes a secret of what was in clear.
		{form: asSecret, value: was.value, moved: moved},
	}
	if kind.canBeClear {
		edits = append(edits, planting{form: inClear, value: fresh, moved: was.moved})
	}
	if kind.canBeClear && was.form == asSecret {
		edits = append(edits, planting{form: inClear, value: was.value, moved: was.moved})
	}
	// rapid favours the first of a list, and each edit matters as much as any other.
	return rapid.Permutation(edits).Draw(t, kind.key)[len(edits)-1]
}

func TestNoOutputShowsWhatWasASecret(t *testing.T) {
	withUserData := 0
	for seed := range 18 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newCanaryWorld(t, distributions[seed%len(distributions)])
			secrets := map[leak.Canary]bool{}
			for number, version := range editPairs.Example(seed) {
				for _, p := range version.plantings {
					if p.form == asSecret {
						secrets[p.value] = true
					}
				}
				ofPlan, ofFile := w.apply(version)
				expectNone(t, number, ofPlan, secrets)
				// Whoever has written a secret into the file in clear has published it. Only the plan that replaces it can know.
				for _, p := range version.plantings {
					if p.form == inClear {
						delete(secrets, p.value)
					}
				}
				expectNone(t, number, ofFile, secrets)
				if ofFile["the user data"] != "" {
					withUserData++
				}
			}
		})
	}
	// User data is refused for some secrets, and then there is none to search.
	assert.Check(t, withUserData > 0, "no edit left a file that gives user data")
}

func expectNone(t *testing.T, edit int, outputs map[string]string, secrets map[leak.Canary]bool) {
	for name, text := range outputs {
		assert.Check(t, cmp.Len(leak.Find(text, slices.Collect(maps.Keys(secrets))), 0), "in %s, after %d edits", name, edit)
	}
}

func TestADiffStillShowsWhatWasNeverASecret(t *testing.T) {
	w := newCanaryWorld(t, sim.Plain)
	var outputs map[string]string
	var values []leak.Canary
	for _, name := range []string{"old", "new"} {
		version := fileVersion{plantings: map[string]planting{}}
		for _, kind := range secretKinds {
			if kind.canBeClear {
				version.plantings[kind.key] = planting{form: inClear, value: leak.NewCanary(name + " " + kind.key)}
				values = append(values, version.plantings[kind.key].value)
			}
		}
		outputs, _ = w.apply(version)
	}
	for _, name := range []string{"the text", "the Markdown", "the JSON", "the saved plan"} {
		assert.Check(t, cmp.Len(leak.Find(outputs[name], values), len(values)), name)
	}
}

func TestAPlanHidesASecretThatIsRepeatedInClear(t *testing.T) {
	password := leak.NewCanary("the registry's password")
	for name, later := range map[string]form{"it is still a secret": asSecret, "it has just left the file": leftOut} {
		t.Run(name, func(t *testing.T) {
			w := newCanaryWorld(t, sim.Plain)
			w.apply(fileVersion{plantings: map[string]planting{"registries.password": {form: asSecret, value: password}}})
			ofPlan, _ := w.apply(fileVersion{keepsSecretFiles: true, plantings: map[string]planting{
				"registries.password": {form: later, value: password},
				"pools.files.from":    {form: inClear, value: password},
				inManifest:            {form: inClear, value: password},
			}})
			expectText(t, "user bo", ofPlan["the text"])
			expectNone(t, 1, ofPlan, map[leak.Canary]bool{password: true})
		})
	}
}
