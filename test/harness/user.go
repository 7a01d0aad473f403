//go:build e2e

package harness

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
)

// User is someone with an empty home folder, which is also where their commands run.
type User struct {
	Home string
	// Program is the slipway that they run.
	Program string
	// Env is the whole environment of their commands. Later entries win.
	Env []string
}

// NewUser inherits only PATH, so that the developer's own settings, keys and clusters are out of reach.
func NewUser(t testing.TB) *User {
	home := t.TempDir()
	return &User{Home: home, Program: os.Getenv(binaryVariable), Env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home,
		"XDG_CONFIG_HOME=" + home + "/.config", "XDG_CACHE_HOME=" + home + "/.cache",
		bundleVariable + "=" + os.Getenv(bundleVariable),
		// A Docker daemon would make its containers outside this network namespace, so only Podman may answer.
		"DOCKER_HOST=unix://" + home + "/no-docker",
	}}
}

// Released returns the path of the last released slipway.
func Released(t testing.TB) string {
	t.Helper()
	return Tool(t, releasedVariable)
}

// GoOnline takes the bundle away, so that slipway downloads and nodes pull.
func (u *User) GoOnline() { u.UseBundle("") }

// UseBundle takes the place of the default one.
func (u *User) UseBundle(dir string) { u.Env = append(u.Env, bundleVariable+"="+dir) }

// Start starts a program, which is interrupted if it outlasts the test.
func (u *User) Start(t testing.TB, argv ...string) *Process {
	t.Helper()
	var p *Process
	// Cleanups run last first, so this one waits after the context has ended.
	t.Cleanup(func() {
		if p != nil {
			<-p.done
		}
	})
	p = start(Context(t), t, u.Home, u.Env, argv)
	return p
}

// Run runs a program to its end.
func (u *User) Run(t testing.TB, argv ...string) Result {
	t.Helper()
	return u.Start(t, argv...).Wait()
}

// Slipway runs the program under test.
func (u *User) Slipway(t testing.TB, args ...string) Result {
	t.Helper()
	return u.Run(t, slices.Concat([]string{u.Program}, args)...)
}

// Path locates a file in the home folder.
func (u *User) Path(name string) string { return filepath.Join(u.Home, name) }

// Write writes a file in the home folder.
func (u *User) Write(t testing.TB, name, content string) {
	t.Helper()
	assert.NilError(t, os.MkdirAll(filepath.Dir(u.Path(name)), 0o700))
	assert.NilError(t, os.WriteFile(u.Path(name), []byte(content), 0o600))
}

// Read reads a file in the home folder.
func (u *User) Read(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(u.Path(name))
	assert.NilError(t, err)
	return string(content)
}

// Edit replaces text that occurs exactly once in a file.
func (u *User) Edit(t testing.TB, name, before, after string) {
	t.Helper()
	content := u.Read(t, name)
	assert.Equal(t, strings.Count(content, before), 1, "occurrences of %q in %s", before, name)
	u.Write(t, name, strings.Replace(content, before, after, 1))
}

func openBundle(t testing.TB) *artifact.Bundle {
	t.Helper()
	bundle, err := artifact.OpenBundle(os.Getenv(bundleVariable))
	assert.NilError(t, err)
	return bundle
}

// BundledVersions returns the versions in the bundle that go with a Kubernetes version.
func BundledVersions(t testing.TB, kubernetes string) artifact.Versions {
	t.Helper()
	versions, err := openBundle(t).Resolve(Context(t), artifact.Versions{Kubernetes: kubernetes})
	assert.NilError(t, err)
	return versions
}

// Bundled returns the bundle's artifact of that name, as it goes with a Kubernetes version.
func Bundled(t testing.TB, kubernetes, name string) (ref artifact.Ref, path string) {
	t.Helper()
	ref = BundledVersions(t, kubernetes).Ref(name, runtime.GOARCH)
	file, err := openBundle(t).Fetch(Context(t), ref)
	assert.NilError(t, err)
	return ref, file.Path
}
