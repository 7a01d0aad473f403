//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"slipway/internal/artifact"
)

func web(m machine) Service {
	return Service{
		Name: "web", Unit: "web.service",
		Files:    []File{Text(m.path("etc/web.conf"), "port 80\n"), Secret(m.path("etc/web.key"), "CANARY", "key")},
		Programs: []Program{{m.path("bin/web"), artifact.Ref{Name: "web", Version: "1.0.0"}}},
	}
}

func TestDriftIsShownExactlyAndRepaired(t *testing.T) {
	const restart = "restart web.service"
	for name, test := range map[string]struct {
		drift func(machine, *Service)
		want  string
	}{
		"none":            {func(machine, *Service) {}, ""},
		"file edited":     {func(m machine, _ *Service) { m.write("etc/web.conf", "port 81\n") }, "update etc/web.conf, " + restart},
		"file removed":    {func(m machine, _ *Service) { m.remove("etc/web.conf") }, "create etc/web.conf, " + restart},
		"key exposed":     {func(m machine, _ *Service) { assert.NilError(m.t, os.Chmod(m.path("etc/web.key"), 0o644)) }, "update etc/web.key, " + restart},
		"program edited":  {func(m machine, _ *Service) { m.write("bin/web", "another") }, "update bin/web, " + restart},
		"unit stopped":    {func(m machine, _ *Service) { m.remove("web.service.running") }, "start web.service"},
		"unit disabled":   {func(m machine, _ *Service) { m.remove("units/multi-user.target.wants/web.service") }, restart},
		"new version":     {func(_ machine, s *Service) { s.Programs[0].Ref.Version = "1.0.1" }, "update bin/web, " + restart},
		"file not wanted": {func(_ machine, s *Service) { s.Files = s.Files[:1] }, "delete etc/web.key, " + restart},
	} {
		t.Run(name, func(t *testing.T) {
			m := machine{t: t, root: t.TempDir()}
			s := web(m)
			assert.Equal(t, m.pending(s), "create bin/web, create etc/web.conf, create etc/web.key, start web.service")
			assert.NilError(t, m.converge(s))
			test.drift(m, &s)
			assert.Equal(t, m.pending(s), test.want)
			assert.NilError(t, m.converge(s))
			assert.Equal(t, m.pending(s), "")
		})
	}
}

func TestAnyContentConvergesAndAnyOneEditShows(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		m := machine{t: r, root: t.TempDir()}
		s := Service{Name: "files"}
		for i, content := range rapid.SliceOfN(rapid.String(), 1, 3).Draw(r, "contents") {
			s.Files = append(s.Files, Text(m.path(fmt.Sprintf("a folder/it's %d*", i)), content))
		}
		assert.NilError(r, m.converge(s))
		assert.Equal(r, m.pending(s), "")
		edited := rapid.SampledFrom(s.Files).Draw(r, "edited")
		name := strings.TrimPrefix(edited.Path, m.root+"/")
		m.write(name, string(edited.Content)+"\n")
		assert.Equal(r, m.pending(s), "update "+name)
	})
}

func TestTextIsDiffedAndSecretsAreNot(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	assert.NilError(t, m.converge(web(m)))
	m.write("etc/web.conf", "port 81\n")
	m.write("etc/web.key", "another CANARY")
	shown := fmt.Sprint(m.compare(web(m))[0].Changes)
	assert.Assert(t, strings.Contains(shown, "-port 81\n+port 80") && !strings.Contains(shown, "CANARY"), shown)
}

func TestUnfinishedInstallIsFinishedNextTime(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	s := web(m)
	assert.NilError(t, m.converge(s))

	// The files are right and the old process runs, which only the missing stamp gives away.
	m.write("etc/web.conf", "port 81\n")
	m.write("broken", "")
	assert.ErrorContains(t, m.converge(s), "the journal of web.service ends:\n  | unknown flag: --nope")
	assert.Equal(t, m.pending(s), "restart web.service")

	m.remove("broken")
	unsaved := errors.New("the state was not saved")
	assert.ErrorIs(t, m.installer().Install(t.Context(), m.compare(s)[0], func() error { return unsaved }), unsaved)
	assert.Equal(t, m.pending(s), "restart web.service")
}

func TestShortTransferLeavesNothing(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	m.write("short", "half")
	in := Installer{Conn: m, Fetch: func(context.Context, artifact.Ref) (artifact.File, error) {
		return artifact.File{Path: m.path("short"), Size: 8}, nil
	}}
	assert.ErrorContains(t, in.Stage(t.Context(), m.compare(web(m))[0]), "did not arrive whole")
	left, err := os.ReadDir(m.path("bin"))
	assert.NilError(t, err)
	assert.Equal(t, len(left), 0)
}
