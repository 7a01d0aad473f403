// Package overlay runs tests on slipway's source with some edits, and leaves the tree as it is.
package overlay

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// Overlay is a set of edits for go test -overlay. Its paths are from the root of the module.
type Overlay struct {
	t     *testing.T
	root  string
	files map[string]string
}

// New returns an overlay with no edits.
func New(t *testing.T) *Overlay {
	t.Helper()
	module, err := exec.CommandContext(t.Context(), "go", "env", "GOMOD").Output()
	assert.NilError(t, err)
	return &Overlay{t: t, root: filepath.Dir(strings.TrimSpace(string(module))), files: map[string]string{}}
}

// Read returns a file, with any edits.
func (o *Overlay) Read(path string) string {
	o.t.Helper()
	if content, edited := o.files[path]; edited {
		return content
	}
	content, err := os.ReadFile(filepath.Join(o.root, path))
	assert.NilError(o.t, err)
	return string(content)
}

// Add makes a new file.
func (o *Overlay) Add(path, content string) { o.files[path] = content }

// Replace edits a file. It fails the test unless the file holds the old text exactly once.
func (o *Overlay) Replace(path, old, replacement string) {
	o.t.Helper()
	content := o.Read(path)
	assert.Assert(o.t, strings.Count(content, old) == 1, "%s must hold %q once", path, old)
	o.files[path] = strings.Replace(content, old, replacement, 1)
}

// Test runs go test with the arguments in the root of the module, and returns its output.
func (o *Overlay) Test(args ...string) (string, error) {
	o.t.Helper()
	command := exec.CommandContext(o.t.Context(), "go", append([]string{"test", "-overlay", o.write(), "-vet=off", "-ldflags=-w"}, args...)...)
	command.Dir = o.root
	// This shares the build cache of the program, also when the calling test runs with the race detector.
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := command.CombinedOutput()
	return string(output), err
}

// write returns the path of the file that describes the overlay.
func (o *Overlay) write() string {
	dir := o.t.TempDir()
	replaced := map[string]string{}
	for path, content := range o.files {
		edited := filepath.Join(dir, strings.ReplaceAll(path, "/", "-"))
		assert.NilError(o.t, os.WriteFile(edited, []byte(content), 0o600))
		replaced[filepath.Join(o.root, path)] = edited
	}
	encoded, err := json.Marshal(struct{ Replace map[string]string }{replaced})
	assert.NilError(o.t, err)
	description := filepath.Join(dir, "overlay.json")
	assert.NilError(o.t, os.WriteFile(description, encoded, 0o600))
	return description
}
