//go:build e2e

package harness

import (
	"context"
	"os"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// liveCleanupTime allows for AWS, whose network interfaces outlast their instances by minutes.
const liveCleanupTime = 30 * time.Minute

// NewLiveCluster is NewCluster for a real account. Its user has the caller's environment, and so their credentials,
// but not their slipway identity. The cluster is destroyed at the end, even after Ctrl-C, and its folder is kept
// unless that succeeds.
func NewLiveCluster(t testing.TB, body string) *Cluster {
	t.Helper()
	dir, err := os.MkdirTemp("", "slipway-live-")
	assert.NilError(t, err)
	settings := "XDG_CONFIG_HOME=" + dir + "/.config"
	c := (&User{Home: dir, Program: os.Getenv(binaryVariable), Env: append(os.Environ(), settings, "SLIPWAY_WORKSPACE=", "AWS_EC2_METADATA_DISABLED=true")}).cluster(t, body)
	t.Logf("if this test is killed, clean up with: cd %s && %s %s destroy --confirm %s", dir, settings, c.argv()[0], c.Name)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), liveCleanupTime)
		defer cancel()
		if err := start(ctx, t, c.Home, c.Env, c.argv("destroy", "--confirm", c.Name)).Wait().Err(); err != nil {
			t.Errorf("cluster %s may still cost money: %v\nnext: run the command at the top of this log", c.Name, err)
			return
		}
		assert.Check(t, os.RemoveAll(dir))
	})
	return c
}
