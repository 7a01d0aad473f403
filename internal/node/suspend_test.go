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
