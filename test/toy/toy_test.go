// Package toy tests CONTRIBUTING.md. It adds a toy cloud and a toy distribution to slipway with the edits that that page names,
// and with no others, and then runs them in the simulator. The edits are made in an overlay, so the tree stays as it is.
package toy

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/overlay"
)

// newFiles maps the paths in slipway to the toys' files in testdata.
var newFiles = map[string]string{
	"internal/config/cloud_acme.go": "cloud_acme.go",
	"internal/infra/acme":           "cloud/acme.go",
	"internal/distro/acme":          "distribution/acme.go",
}

// edit adds text to one of slipway's files.
type edit struct {
	path string
	// quoted is how CONTRIBUTING.md gives it.
	quoted string
	// insertions holds the texts to add, by what each follows.
	insertions map[string]string
}

var edits = []edit{
	{"internal/config/cluster.go", "Acme *Acme `json:\"acme,omitempty\" jsonschema_description:", map[string]string{
		`jsonschema_description:"Instances on AWS."` + "`\n": "Acme *Acme `json:\"acme,omitempty\" jsonschema_description:\"A toy.\"`\n",
	}},
	{"internal/registry/clouds.go", `"acme": {acme.New, acme.ProviderID, acme.Charts()}`, map[string]string{
		"import (\n":                          `"slipway/internal/infra/acme"` + "\n",
		"var clouds = map[string]cloudRow{\n": `"acme": {acme.New, acme.ProviderID, acme.Charts()},` + "\n",
	}},
	{"internal/config/kubernetes.go", "enum=acme", map[string]string{"enum=rke2,": "enum=acme,"}},
	{"internal/registry/distributions.go", `"acme": acme.Distribution{}`, map[string]string{
		"import (\n": `"slipway/internal/distro/acme"` + "\n",
		"var distributions = map[string]distro.Distribution{\n": `"acme": acme.Distribution{},` + "\n",
	}},
}

// numberedEdits returns the numbered rows of the sections on clouds and distributions, by the path that each names.
func numberedEdits(t *testing.T) map[string]string {
	sections, _, _ := strings.Cut(overlay.New(t).Read("CONTRIBUTING.md"), "## Add a preset")
	rows := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| \\d \\| `([^`]+)`(.*)$").FindAllStringSubmatch(sections, -1) {
		rows[row[1]] = row[2]
	}
	return rows
}

func TestTheEditsAreThoseOfContributing(t *testing.T) {
	rows := numberedEdits(t)
	paths := slices.Collect(maps.Keys(newFiles))
	for _, e := range edits {
		paths = append(paths, e.path)
		assert.Check(t, cmp.Contains(rows[e.path], e.quoted))
	}
	slices.Sort(paths)
	assert.DeepEqual(t, paths, slices.Sorted(maps.Keys(rows)))
}

func TestTheToysWorkInTheSimulator(t *testing.T) {
	o := overlay.New(t)
	for path, source := range newFiles {
		if filepath.Ext(path) == "" {
			path += "/acme.go"
		}
		o.Add(path, o.Read("test/toy/testdata/"+source))
	}
	for _, e := range edits {
		for anchor, text := range e.insertions {
			o.Replace(e.path, anchor, anchor+text)
		}
	}
	output, err := o.Test("-v", "./test/toy/testdata/scenarios")
	assert.NilError(t, err, "%s", output)
	assert.Check(t, cmp.Contains(output, "--- PASS: TestWholeLife/acme/acme"))
}
