package commands

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/cluster"
	"slipway/internal/pki"
	"slipway/internal/state"
	"slipway/test/sim"
)

// teammate has an identity and a Git clone of their own. Their state is really encrypted, and the cluster is simulated.
type teammate struct {
	t           *testing.T
	world       *sim.World
	home, clone string
	// publicKey is what slipway identity printed.
	publicKey string
}

func newTeammate(t *testing.T, w *sim.World, origin string) *teammate {
	m := &teammate{t: t, world: w, home: t.TempDir(), clone: t.TempDir()}
	m.shell("git clone " + origin + " .")
	return m
}

// runbook returns a page's blocks of commands, in order.
func runbook(t *testing.T, page string, blocks int) (scripts []string) {
	text, err := os.ReadFile(filepath.Join("../../docs/runbooks", page))
	assert.NilError(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		scripts = append(scripts, block[1])
	}
	assert.Equal(t, len(scripts), blocks, page)
	return scripts
}

func (m *teammate) follow(script string) {
	m.t.Helper()
	for line := range strings.Lines(script) {
		command, isSlipway := strings.CutPrefix(strings.TrimSpace(line), "slipway ")
		if isSlipway {
			assert.NilError(m.t, m.slipway(command), line)
		} else {
			m.shell(line)
		}
	}
}

func (m *teammate) shell(line string) {
	m.t.Helper()
	command := exec.CommandContext(m.t.Context(), "sh", "-ec", line)
	command.Dir = m.clone
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + m.home, "GIT_CONFIG_NOSYSTEM=1", "EMAIL=a@example.com", "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a",
	}
	out, err := command.CombinedOutput()
	assert.NilError(m.t, err, "%s: %s", line, out)
}

func (m *teammate) file() string {
	text, err := os.ReadFile(filepath.Join(m.clone, "slipway.yaml"))
	assert.NilError(m.t, err)
	return string(text)
}

func (m *teammate) write(file string) {
	assert.NilError(m.t, os.WriteFile(filepath.Join(m.clone, "slipway.yaml"), []byte(file), 0o600))
}

// slipway runs the simulator's form of a command line, and fails the test on one that has none.
func (m *teammate) slipway(line string) error {
	m.t.Helper()
	m.t.Setenv("HOME", m.home)
	m.t.Setenv("XDG_CONFIG_HOME", m.home)
	m.t.Setenv("SLIPWAY_IDENTITY", "")
	if line == "identity" {
		identity, err := state.OwnIdentity(new(state.Keyring))
		m.publicKey = identity.PublicKey
		return err
	}
	// The simulator reads every file in one folder, so the state's path is given in full.
	m.world.SetFile(strings.Replace(m.file(), "state: {", "state: {path: "+m.clone+"/.slipway, ", 1))
	command := m.command(line).WithOptions(func(options *cluster.Options) { options.World.State = nil })
	if line != "plan" {
		return m.world.Try(command).Err
	}
	p, err := m.world.Preview(command)
	if err == nil {
		assert.Assert(m.t, p.Empty(), "the plan has steps")
	}
	return err
}

func (m *teammate) command(line string) sim.Command {
	m.t.Helper()
	if path, isBackup := strings.CutPrefix(line, "backup --out "); isBackup {
		return sim.Backup(filepath.Join(m.home, path))
	}
	switch line {
	case "apply", "plan":
		return sim.Apply()
	case "rotate login-key":
		return sim.RotateLoginKey()
	case "rotate ca", "rotate service-account", "rotate encryption-key":
		return sim.Rotate(pki.Kind(strings.TrimPrefix(line, "rotate ")))
	case "status":
		return sim.Reading(line, func(ctx context.Context, c *cluster.Cluster) error {
			status, err := c.Status(ctx)
			assert.Check(m.t, err != nil || status.Healthy, "%+v", status)
			return err
		})
	case "kubeconfig --merge":
		return sim.Reading(line, func(_ context.Context, c *cluster.Cluster) error {
			_, err := c.Kubeconfig("", nil, 0)
			return err
		})
	}
	m.t.Fatalf("this test does not know slipway %s", line)
	return sim.Command{}
}

func TestTheTeamRunbooks(t *testing.T) {
	joining, leaving := runbook(t, "new-teammate.md", 4), runbook(t, "teammate-leaves.md", 4)
	for _, provider := range []sim.Provider{sim.Hosts, sim.Cloud} {
		file := sim.Small(provider, sim.Plain).String()
		w, origin := sim.New(t, file), t.TempDir()
		assert.NilError(t, exec.CommandContext(t.Context(), "git", "init", "--bare", origin).Run())
		ana := newTeammate(t, w, origin)
		ana.write(file + "state: {}\n")
		ana.follow("echo state.seen >.gitignore\nslipway apply\ngit add --all\ngit commit --message first\ngit push")

		ben := newTeammate(t, w, origin)
		assert.ErrorContains(t, ben.slipway("status"), "run `slipway identity`")
		ben.follow(joining[0])
		ana.follow(joining[1])
		ana.write(file + "state: {recipients: [" + ben.publicKey + "]}\n")
		ana.follow(joining[2])
		ben.follow(joining[3])

		// The creator is the one who leaves.
		ben.follow(leaving[0])
		ben.write(strings.Replace(ben.file(), "state: {", "state: {removeCreator: true, ", 1))
		ben.follow(leaving[1])
		ben.follow(leaving[2])
		ben.follow(leaving[3] + "slipway plan")

		assert.ErrorContains(t, ana.slipway("apply"), "out of date")
		ana.follow("git pull")
		assert.ErrorContains(t, ana.slipway("status"), "cannot decrypt")
	}
}
