package cli

import (
	"bytes"
	"context"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/state"
	"slipway/internal/ui"
	"slipway/internal/wait"
)

func TestAPanicInAGoroutineReleasesTheLock(t *testing.T) {
	t.Chdir(t.TempDir())
	var stderr bytes.Buffer
	file := strings.NewReader("apiVersion: slipway/v1\nname: demo\nprovider: {local: {}}\n")
	a := &app{stdin: file, out: ui.NewTerminal(io.Discard), progress: ui.NewTerminal(&stderr)}
	lock := func() (func(), error) { return state.Open(config.State{Path: ".slipway"}, "demo").Lock(t.Context()) }
	root := a.rootCommand()
	root.AddCommand(&cobra.Command{Use: "faulty", RunE: a.onCluster(cluster.Options{Write: true}, func(context.Context, *cluster.Cluster, []string) error {
		_, err := lock()
		assert.Check(t, err != nil, "the command does not hold the lock")
		return wait.Each([]int{1}, func(int, int) error { panic("boom") })[0]
	})})
	args := []string{"faulty", "-f", "-"}
	root.SetArgs(args)

	assert.Equal(t, a.finish(t.Context(), a.executeCommand(t.Context(), root, args)), exitFailed)
	assert.Check(t, cmp.Regexp(`(?s)^error: panic: boom\n.*\nnext: report this`, stderr.String()))
	unlock, err := lock()
	assert.NilError(t, err)
	unlock()
}

func TestATunnelKeepsItsKubeconfigValid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asleep, renewed, failures atomic.Int64
		var failing atomic.Bool
		now := func() time.Time { return time.Now().Add(time.Duration(asleep.Load())) }
		age := func() time.Duration { return now().Sub(time.Unix(renewed.Load(), 0)) }
		renew := func() error {
			if failing.Load() {
				return io.ErrShortWrite
			}
			renewed.Store(now().Unix())
			return nil
		}
		go keepRenewing(t.Context(), now, renew, func(error) { failures.Add(1) })

		time.Sleep(3 * tunnelTTL)
		assert.Check(t, age() <= tunnelRenewal, "after three days")

		asleep.Store(int64(2 * tunnelTTL))
		time.Sleep(time.Minute)
		assert.Check(t, age() <= time.Minute, "after the computer has slept")

		failing.Store(true)
		time.Sleep(2 * tunnelRenewal)
		failing.Store(false)
		time.Sleep(2 * time.Minute)
		assert.Check(t, failures.Load() > 0 && age() <= 2*time.Minute, "after failures")
	})
}
