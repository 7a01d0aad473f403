package rke2_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"

	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/distro/rke2"
)

const root = "../../../"

func render(t *testing.T, path string) string {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, home)
	}
	t.Setenv("SLIPWAY_BUNDLE", "")
	cfg, err := config.Load(path, nil, "")
	assert.NilError(t, err)
	cfg.State.Path, cfg.Provider.Hetzner.SSHKeys = home, nil
	c, err := cluster.Open(t.Context(), cfg, cluster.Options{Now: time.Now})
	assert.NilError(t, err)
	defer c.Close()
	files, err := c.Render(t.Context())
	assert.NilError(t, err)
	var b strings.Builder
	shown := map[string]bool{}
	for _, f := range files {
		b.WriteString(rke2.Show(shown, f.Node+f.Path, string(f.Content)))
	}
	return regexp.MustCompile(`ssh-ed25519 \S+`).ReplaceAllString(b.String(), "ssh-ed25519 (the login key)")
}

func TestRockyOnHetzner(t *testing.T) {
	golden.Assert(t, render(t, root+"examples/rke2.yaml"), "rocky-on-hetzner.golden")
}

func TestOnlyTheSchemaAndTheRegistryNameIt(t *testing.T) {
	allowed, seen := regexp.MustCompile(`^internal/(distro/rke2/|config/|registry/distributions\.go$)|_test\.go$|/(testdata|cloudtest)/`), 0
	assert.NilError(t, filepath.WalkDir(root+"internal", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || allowed.MatchString(strings.TrimPrefix(filepath.ToSlash(path), root)) {
			return err
		}
		content, err := os.ReadFile(path)
		assert.Check(t, !regexp.MustCompile(`(?i)rke2|\b9345\b`).Match(content), path)
		seen++
		return err
	}))
	assert.Assert(t, seen > 100)
}
