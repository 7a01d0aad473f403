//go:build linux

package node

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/host"
)

func TestFilesOfOneDeliveryStayApart(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	contents := []string{"3 plain 3 web /looks/like/a/label\n", "", strings.Repeat("\x00\n", 1<<20+7), "no newline"}
	var uploader Uploader
	for i, content := range contents {
		m.write("source", content)
		to := m.path("with space/" + strconv.Itoa(i))
		assert.NilError(t, uploader.send(t.Context(), m, script("stage", stageScript), m.path("source"), "plain", strconv.Itoa(len(content)), "web", to))
	}
	for i, content := range contents {
		arrived, err := os.ReadFile(m.path("with space/." + strconv.Itoa(i) + ".slipway-web"))
		assert.Check(t, err == nil && string(arrived) == content, "file %d", i)
	}
}

// shrinker empties a file once its receiver has started.
type shrinker struct{ machine }

func (s shrinker) Run(ctx context.Context, cmd host.Cmd) error {
	s.write("source", "")
	return s.machine.Run(ctx, cmd)
}

func TestAFileThatShrinksIsNotAwaited(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	m.write("source", "content")
	err := new(Uploader).send(t.Context(), shrinker{m}, script("stage", stageScript), m.path("source"), "plain", "7", "web", m.path("bin/web"))
	assert.ErrorContains(t, err, "did not arrive whole")
}

// receivers answer for each byte "x", and end at a byte "!".
type receivers struct {
	host.Conn
	started, ended chan struct{}
}

func (r receivers) Run(_ context.Context, cmd host.Cmd) error {
	r.started <- struct{}{}
	defer func() { r.ended <- struct{}{} }()
	for next := make([]byte, 1); ; {
		switch n, err := cmd.Stdin.Read(next); {
		case err != nil:
			return nil
		case n == 1 && next[0] == '!':
			return host.ErrBroken
		case n == 1 && next[0] == 'x':
			_, _ = cmd.Stdout.Write([]byte("\n"))
		}
	}
}

func TestAnUploaderKeepsItsReceiverOnlyWhileBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := receivers{started: make(chan struct{}, 9), ended: make(chan struct{}, 9)}
		var uploader Uploader
		send := func(content string) error {
			path := filepath.Join(t.TempDir(), "file")
			assert.NilError(t, os.WriteFile(path, []byte(content), 0o644))
			return uploader.send(t.Context(), conn, host.Cmd{}, path)
		}
		assert.NilError(t, send("x"))
		assert.NilError(t, send("x"))
		assert.Check(t, cmp.Len(conn.started, 1))
		time.Sleep(2 * linger)
		assert.Check(t, cmp.Len(conn.ended, 1))
		assert.ErrorIs(t, send("!"), host.ErrBroken)
		assert.NilError(t, send("x"))
		assert.Check(t, cmp.Len(conn.started, 3))
		for range shift/(linger/2) + 2 {
			time.Sleep(linger / 2)
			assert.NilError(t, send("x"))
		}
		assert.Check(t, cmp.Len(conn.started, 4))
		time.Sleep(2 * linger)
	})
}
