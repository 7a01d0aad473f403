//go:build linux

package node

import (
	"context"
	"io/fs"
	"net"
	"os"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/host"
)

// deaf is a machine on which nothing listens.
type deaf struct{ machine }

func (deaf) Dial(context.Context, string) (net.Conn, error) { return nil, host.ErrClosedPort }

func TestASuspendedPodComesBackAsItWas(t *testing.T) {
	m, ctx := machine{t: t, root: t.TempDir()}, context.Background()
	assert.NilError(t, m.converge(web(m)))
	m.write("pod.yaml", "kind: Pod\n")
	in, pod := Installer{Conn: deaf{m}}, &Service{Name: "pod", Pod: m.path("pod.yaml"), Probe: "https://127.0.0.1:6443"}

	// Each is repeated when the link breaks before its answer arrives.
	for range 2 {
		assert.NilError(t, in.Suspend(ctx, pod))
		_, err := os.Stat(pod.Pod)
		assert.ErrorIs(t, err, fs.ErrNotExist)
	}
	for range 2 {
		assert.NilError(t, in.Resume(ctx, pod))
		manifest, err := os.ReadFile(pod.Pod)
		assert.NilError(t, err)
		assert.Equal(t, string(manifest), "kind: Pod\n")
	}
}

func TestTheNextPlanStartsASuspendedUnit(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	s := web(m)
	assert.NilError(t, m.converge(s))
	assert.NilError(t, m.installer().Suspend(context.Background(), &s))
	assert.Equal(t, m.pending(s), "start web.service")
}

// The port of a pod that has crashed is closed, though the kubelet may be about to start it again.
func TestAPodHasStoppedOnlyOnceItsSandboxHas(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	assert.NilError(t, m.converge(web(m)))
	// The sandbox runs for three looks at the tasks.
	const ctr = `#!/bin/sh
case "$*" in
*"containers list"*component==pod*) echo sandbox ;;
*"tasks list"*) echo another; printf x >>"$ROOT/looks"; [ "$(cat "$ROOT/looks")" = xxxx ] || echo sandbox ;;
esac`
	assert.NilError(t, os.WriteFile(m.path("bin/ctr"), []byte(ctr), 0o755))
	t.Setenv("PATH", m.path("bin")+":"+os.Getenv("PATH"))
	m.write("pod.yaml", "kind: Pod\n")
	m.write("looks", "")

	pod := &Service{Name: "pod", Pod: m.path("pod.yaml"), Probe: "https://127.0.0.1:6443"}
	assert.NilError(t, Installer{Conn: deaf{m}}.Suspend(t.Context(), pod))
	assert.Equal(t, m.read("looks"), "xxxx")
}
