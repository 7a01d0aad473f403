// Package toy tests CONTRIBUTING.md. It adds a toy cloud and a toy distribution to slipway with the edits that that page names,
// and with no others, and then runs them in the simulator. The edits are made in an overlay, so the tree stays as it is.
package toy

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

const root = "../.."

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

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(root, path))
	assert.NilError(t, err)
	return string(content)
}

// numberedEdits returns the numbered rows of the sections on clouds and distributions, by the path that each names.
func numberedEdits(t *testing.T) map[string]string {
	sections, _, _ := strings.Cut(read(t, "CONTRIBUTING.md"), "## Add a preset")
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

func absolute(t *testing.T, elements ...string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(elements...))
	assert.NilError(t, err)
	return path
}

// writeOverlay returns the file for go test -overlay.
func writeOverlay(t *testing.T) string {
	dir := t.TempDir()
	replaced := map[string]string{}
	for path, source := range newFiles {
		if filepath.Ext(path) == "" {
			path += "/acme.go"
		}
		replaced[absolute(t, root, path)] = absolute(t, "testdata", source)
	}
	for _, e := range edits {
		content := read(t, e.path)
		for anchor, text := range e.insertions {
			assert.Assert(t, strings.Count(content, anchor) == 1, "%s must hold %q once", e.path, anchor)
			content = strings.Replace(content, anchor, anchor+text, 1)
		}
		edited := filepath.Join(dir, filepath.Base(e.path))
		assert.NilError(t, os.WriteFile(edited, []byte(content), 0o600))
		replaced[absolute(t, root, e.path)] = edited
	}
	encoded, err := json.Marshal(struct{ Replace map[string]string }{replaced})
	assert.NilError(t, err)
	overlay := filepath.Join(dir, "overlay.json")
	assert.NilError(t, os.WriteFile(overlay, encoded, 0o600))
	return overlay
}

func TestTheToysWorkInTheSimulator(t *testing.T) {
	command := exec.CommandContext(t.Context(), "go", "test", "-overlay", writeOverlay(t), "-vet=off", "-ldflags=-w", "-v", "./testdata/scenarios")
	// The race detector would add nothing here, and needs cgo.
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := command.CombinedOutput()
	assert.NilError(t, err, "%s", output)
	assert.Check(t, cmp.Contains(string(output), "--- PASS: TestWholeLife/acme/acme"))
}
