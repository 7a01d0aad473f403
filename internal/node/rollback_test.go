//go:build linux

package node

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/host"
)

// badWeb differs from web in every way: a file changed, one added and one dropped, and another program.
func badWeb(m machine) Service {
	s := web(m)
	s.Files = []File{Text(m.path("etc/web.conf"), "nope\n"), Text(m.path("etc/web.extra"), "more\n")}
	s.Programs[0].Ref.Version = "2.0.0"
	return s
}

func (m machine) change(in Installer, s Service, serving bool) error {
	d := m.compare(s)[0]
	d.Serving = serving
	assert.NilError(m.t, in.Stage(context.Background(), d))
	return in.Install(context.Background(), d, func() error { return nil })
}

func (m machine) expectOnly(s Service, gone string) {
	assert.Equal(m.t, m.pending(s), "")
	for _, name := range []string{gone, "records/previous/web"} {
		_, err := os.Lstat(m.path(name))
		assert.ErrorIs(m.t, err, fs.ErrNotExist)
	}
}

func TestFailedChangeIsRolledBack(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	assert.NilError(t, m.converge(web(m)))
	assert.ErrorContains(t, m.change(m.installer(), badWeb(m), true), "unknown flag: --nope\nweb was rolled back, and is healthy again")
	m.expectOnly(web(m), "etc/web.extra")

	good := badWeb(m)
	good.Files[0].Content = []byte("port 81\n")
	assert.NilError(t, m.change(m.installer(), good, true))
	m.expectOnly(good, "etc/web.key")
}

// severed is a machine whose link breaks just after an install.
type severed struct{ machine }

func (m severed) Run(ctx context.Context, cmd host.Cmd) error {
	err := m.machine.Run(ctx, cmd)
	if strings.HasPrefix(cmd.Name, "install ") {
		return errors.Join(err, host.ErrBroken)
	}
	return err
}

func TestInterruptedChangeIsRolledBackByTheNextRun(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	assert.NilError(t, m.converge(web(m)))
	cut := m.installer()
	cut.Conn = severed{m}
	assert.ErrorIs(t, m.change(cut, badWeb(m), true), host.ErrBroken)
	assert.Equal(t, m.pending(badWeb(m)), "restart web.service")

	worse := badWeb(m)
	worse.Files[0].Content = []byte("nope again\n")
	assert.ErrorContains(t, m.change(m.installer(), worse, false), "web was rolled back, and is healthy again")
	m.expectOnly(web(m), "etc/web.extra")
}

func TestRollbackThatDoesNotHelpSaysSo(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	assert.NilError(t, m.converge(web(m)))
	m.write("broken", "")
	assert.ErrorContains(t, m.change(m.installer(), badWeb(m), true), "web could not be rolled back")
	assert.Equal(t, m.pending(web(m)), "restart web.service")
}

func TestRollbackIsNotCalledHealthyUnlessTheServiceWorks(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	assert.NilError(t, m.converge(web(m)))
	in := m.installer()
	in.VerifyRollback = func(context.Context) error { return errors.New("it serves nobody") }
	assert.ErrorContains(t, m.change(in, badWeb(m), true), "web was rolled back, but has not been seen healthy: it serves nobody")
	assert.Equal(t, m.pending(web(m)), "restart web.service")
}
