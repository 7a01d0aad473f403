//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/sys/unix"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

const (
	outOfDate = "is out of date"
	stateDir  = "/var/lib/slipway/state"
)

// folders is a cluster that several copies of one folder work on.
type folders struct{ *harness.Cluster }

func TestSafetyOnlyTheNewestStateCounts(t *testing.T) {
	runsIn(t, full)
	c := folders{harness.NewCluster(t, `provider: {local: {}}
pools:
  - name: cp
    count: 3
    roles: [control-plane, etcd, worker]
    labels: {edit: none}
`)}
	t.Run("two folders with no state", c.create)
	c.Apply(t)
	for _, part := range []struct {
		name string
		test func(*testing.T)
	}{
		{"one apply behind", c.oneApplyBehind},
		{"twenty races", onlyFrom(exhaustive, c.races)},
		{"copied during a run", c.copiedDuringARun},
		{"attached", c.attached},
		{"the creator leaves", c.creatorLeaves},
		{"a rotation during the prompt", onlyFrom(exhaustive, c.rotationDuringThePrompt)},
		{"every control plane is stopped", c.allStopped},
	} {
		t.Run(part.name, part.test)
	}
}

// cloneFolder copies the folder and the identity, as a teammate's checkout would have them.
func cloneFolder(t *testing.T, from *harness.Cluster, more ...string) *harness.Cluster {
	to := &harness.Cluster{User: harness.NewUser(t), Name: from.Name}
	fetchFolder(t, to, from, append(more, ".config")...)
	return to
}

// fetchFolder replaces a folder's file and state with another's.
func fetchFolder(t *testing.T, to, from *harness.Cluster, more ...string) {
	assert.NilError(t, os.RemoveAll(to.Path(".slipway")))
	from.Run(t, append([]string{"cp", "-a", "-t", to.Home, harness.File, ".slipway"}, more...)...).OK(t)
}

// setLabel is the cheapest edit: it changes no key, no file and no service.
func setLabel(t *testing.T, c *harness.Cluster, value string) {
	before, rest, _ := strings.Cut(c.Read(t, harness.File), "{edit: ")
	_, after, _ := strings.Cut(rest, "}")
	c.Write(t, harness.File, before+"{edit: "+value+"}"+after)
}

func editLabels(t *testing.T, k harness.Kubectl) string {
	return k.Run(t, "get", "nodes", "-o", "jsonpath={.items[*].metadata.labels.edit}").OK(t)
}

// copies describes what each control plane holds of the state, down to the times of the files.
func (c folders) copies(t *testing.T) string {
	var all strings.Builder
	for _, name := range controlPlanes {
		all.WriteString(c.Console(name).Sh(t, `cd "$1" && sha256sum -- * && stat -c '%n %y' -- *`, stateDir))
	}
	return all.String()
}

// atPrompt starts an apply on a terminal, and returns once it has shown its plan and waits for an answer.
func atPrompt(t *testing.T, c *harness.Cluster) (run *harness.Process, sayYes func()) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	assert.NilError(t, err)
	t.Cleanup(func() { _ = keyboard.Close() })
	assert.NilError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	assert.NilError(t, err)
	run = c.Start(t, "sh", "-c", `exec "$1" apply <"$2"`, "sh", os.Getenv("SLIPWAY_BINARY"), fmt.Sprint("/dev/pts/", number))
	run.AwaitStep(t, "Apply", "this") // the question is "Apply this plan?"
	return run, func() {
		_, err := keyboard.WriteString("yes\n")
		assert.NilError(t, err)
	}
}

// raceApplies releases two applies together once both have planned. Exactly one must succeed.
func raceApplies(t *testing.T, a, b *harness.Cluster) (winner, loser *harness.Cluster, code int) {
	runA, yesA := atPrompt(t, a)
	runB, yesB := atPrompt(t, b)
	yesA()
	yesB()
	won, lost := runA.Wait(), runB.Wait()
	winner, loser = a, b
	if won.Code != 0 {
		winner, loser, won, lost = b, a, lost, won
	}
	won.Expect(t, 0)
	assert.Assert(t, lost.Code == exitLocked || lost.Code == exitRefused, "the second exited %d:\n%s", lost.Code, lost.Output())
	assert.Check(t, !strings.Contains(lost.Stderr, "start "), "the loser ran a step:\n%s", lost.Stderr)
	return winner, loser, lost.Code
}

func (c folders) create(t *testing.T) {
	other := &harness.Cluster{User: harness.NewUser(t), Name: c.Name}
	other.Write(t, harness.File, c.Read(t, harness.File))
	late, sayYes := atPrompt(t, other)
	first := c.Begin(t, "apply", "--yes")
	first.AwaitStep(t, "done", "infra/network")
	sayYes()
	lost := late.Wait()
	first.Wait().Expect(t, 0)
	lost.Expect(t, exitRefused, "another slipway cluster has claimed it", "slipway destroy")
	other.Slipway(t, "destroy", "--confirm", c.Name).OK(t)
	c.ExpectSettled(t)
}

func (c folders) oneApplyBehind(t *testing.T) {
	c.Slipway(t, "backup", "--out", "early.backup").OK(t)
	old := cloneFolder(t, c.Cluster, "early.backup")
	setLabel(t, c.Cluster, "newer")
	c.Slipway(t, "plan", "--out", "saved.json").OK(t)
	c.Slipway(t, "backup", "--out", "later.backup").OK(t)
	c.Apply(t, "--plan", "saved.json")

	before := c.copies(t)
	c.Apply(t)
	for _, command := range []string{
		"plan", "apply --yes", "status", "check", "output", "kubeconfig", "certs list", "certs export --out pki", "certs renew --yes",
		"backup --out stale.backup", "join-token", "userdata --pool cp", "tunnel -- true", "rehearse", "reboot --yes",
		"replace cp-3 --yes", "rotate encryption-key --yes", "restore early.backup --confirm " + c.Name, "destroy --confirm " + c.Name,
	} {
		old.Slipway(t, strings.Fields(command)...).Expect(t, exitRefused, outOfDate, "slipway recover")
	}
	old.SSH(t, "cp-1", "true").Expect(t, 0, "warning: ", outOfDate)
	old.Slipway(t, "logs", "--out", "logs.tar.gz").Expect(t, 0, "warning: ", outOfDate)
	assert.Equal(t, c.copies(t), before)

	// The advice works, and says that the file is old too.
	assert.NilError(t, os.RemoveAll(old.Path(".slipway")))
	assert.Check(t, cmp.Contains(old.Slipway(t, "recover", "--yes").OK(t), "is older than the file that was last applied"))
	setLabel(t, old, "newer")
	old.ExpectSettled(t)
	c.ExpectSettled(t)
}

func (c folders) races(t *testing.T) {
	k, a, b := c.Kubectl(t), c.Cluster, cloneFolder(t, c.Cluster)
	codes, wins := map[int]int{}, map[bool]int{}
	for round := range 20 {
		values := map[*harness.Cluster]string{a: fmt.Sprint("a", round), b: fmt.Sprint("b", round)}
		setLabel(t, a, values[a])
		setLabel(t, b, values[b])
		winner, loser, code := raceApplies(t, a, b)
		codes[code]++
		wins[winner == c.Cluster]++

		// An empty plan means that each control plane's copy is this state, byte for byte.
		winner.ExpectSettled(t)
		loser.Slipway(t, "output").Expect(t, exitRefused, outOfDate)
		assert.Equal(t, editLabels(t, k), strings.TrimSpace(strings.Repeat(values[winner]+" ", 3)))
		fetchFolder(t, loser, winner)
		a, b = b, a
	}
	t.Logf("the losers' exit codes: %v; the first folder won: %v", codes, wins)
}

func (c folders) copiedDuringARun(t *testing.T) {
	// The scheduler does not start until it is told to, so the run that repairs it stays under way.
	c.Console("cp-3").Sh(t, `mkdir -p /etc/systemd/system/kube-scheduler.service.d
printf '[Service]\nExecStartPre=/bin/sh -c "until [ -e /run/go-on ]; do sleep 0.2; done"\n' >/etc/systemd/system/kube-scheduler.service.d/hold.conf
systemctl daemon-reload && systemctl stop kube-scheduler`)
	release := func() {
		c.Console("cp-3").Sh(t, "touch /run/go-on && rm -rf /etc/systemd/system/kube-scheduler.service.d && systemctl daemon-reload")
	}
	defer release()
	run := c.Begin(t, "apply", "--yes")
	run.AwaitStep(t, "start", "node/cp-3/kube-scheduler")
	c.Slipway(t, "output").OK(t)
	other := cloneFolder(t, c.Cluster)
	other.Slipway(t, "reboot", "cp-1", "--yes").Expect(t, exitLocked, "is being changed by")
	release()
	run.Wait().Expect(t, 0)
	c.ExpectSettled(t)
}

func (c folders) attached(t *testing.T) {
	k := c.Kubectl(t)
	a := &harness.Cluster{User: harness.NewUser(t), Name: "team"}
	a.Write(t, harness.File, "apiVersion: slipway/v1\nname: team\nprovider: {kubeconfig: {path: kubeconfig}}\naddons: [{name: note, manifests: [note.yaml]}]\n")
	a.Write(t, "kubeconfig", c.Slipway(t, "kubeconfig").OK(t))
	note := func(in *harness.Cluster, word string) {
		in.Write(t, "note.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: default}, data: {word: "+word+"}}")
	}
	note(a, "first")
	a.Apply(t)
	b := cloneFolder(t, a, "kubeconfig", "note.yaml")
	for round := range 3 {
		words := map[*harness.Cluster]string{a: fmt.Sprint("a", round), b: fmt.Sprint("b", round)}
		note(a, words[a])
		note(b, words[b])
		winner, loser, _ := raceApplies(t, a, b)
		assert.Equal(t, k.Run(t, "get", "configmap", "note", "-o", "jsonpath={.data.word}").OK(t), words[winner])
		winner.ExpectSettled(t)
		for _, command := range []string{"plan", "status", "output", "destroy --confirm team"} {
			loser.Slipway(t, strings.Fields(command)...).Expect(t, exitRefused, outOfDate)
		}
		assert.NilError(t, os.RemoveAll(loser.Path(".slipway")))
		loser.Slipway(t, "recover", "--yes").OK(t)
	}
	a.Slipway(t, "destroy", "--confirm", "team").OK(t)
	k.Run(t, "-n", "slipway", "get", "configmap", "team").Expect(t, 1, "not found")
}

func (c folders) creatorLeaves(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	assert.NilError(t, err)
	c.Write(t, harness.File, c.Read(t, harness.File)+"state: {recipients: ["+identity.Recipient().String()+"]}\n")
	c.Apply(t)
	leaver, teammate := cloneFolder(t, c.Cluster), cloneFolder(t, c.Cluster)
	teammate.Env = append(teammate.Env, "SLIPWAY_IDENTITY="+identity.String())
	teammate.ExpectSettled(t)

	teammate.Edit(t, harness.File, "state: {", "state: {removeCreator: true, ")
	shown := teammate.Apply(t).Stdout
	assert.Check(t, cmp.Regexp(`recipient age1\w+.*the cluster's creator`, shown))
	assert.Check(t, cmp.Contains(shown, "a rotation must follow"))
	teammate.Slipway(t, "backup", "--out", "after.backup").OK(t)

	fetchFolder(t, c.Cluster, teammate, "after.backup")
	c.Slipway(t, "output").Expect(t, exitFailed, "cannot decrypt")
	c.Slipway(t, "backup", "show", "after.backup").Expect(t, exitRefused, "cannot decrypt")
	c.Write(t, ".config/slipway/identity", identity.String())
	c.ExpectSettled(t)

	// The state that the leaver kept no longer opens the control planes, where every later key is.
	leaver.SSH(t, "cp-2", "true").OK(t)
	c.Slipway(t, "rotate", "login-key", "--yes").OK(t)
	for _, name := range controlPlanes {
		leaver.SSH(t, name, "true").Expect(t, exitFailed, "the login was rejected")
	}
	leaver.Slipway(t, "destroy", "--confirm", c.Name).Expect(t, exitRefused, outOfDate)
	leaver.Slipway(t, "apply", "--yes").Expect(t, exitRefused, outOfDate)
	c.ExpectSettled(t)
}

func (c folders) rotationDuringThePrompt(t *testing.T) {
	k := c.Kubectl(t)
	k.Run(t, "create", "secret", "generic", "kept", "--from-literal=word=before").OK(t)
	old := cloneFolder(t, c.Cluster)
	setLabel(t, old, "late")
	waiting, sayYes := atPrompt(t, old)
	c.Slipway(t, "rotate", "encryption-key", "--yes").OK(t)

	before := c.copies(t)
	sayYes()
	waiting.Wait().Expect(t, exitRefused, outOfDate)
	old.Slipway(t, "apply", "--yes").Expect(t, exitRefused, outOfDate)
	old.Slipway(t, "backup", "--out", "stale.backup").Expect(t, exitRefused, outOfDate)
	assert.Equal(t, c.copies(t), before)
	assert.Equal(t, k.Run(t, "get", "secret", "kept", "-o", "jsonpath={.data.word}").OK(t), "YmVmb3Jl")
	c.ExpectSettled(t)
}

func (c folders) allStopped(t *testing.T) {
	old := cloneFolder(t, c.Cluster)
	setLabel(t, c.Cluster, "last")
	c.Apply(t)
	before := c.copies(t)

	c.Podman(t, "kill", c.Container("cp-1"))
	old.Slipway(t, "output").Expect(t, exitRefused, outOfDate)
	c.Podman(t, "kill", c.Container("cp-2"), c.Container("cp-3"))
	for _, command := range []string{"output", "kubeconfig", "certs list"} {
		c.Slipway(t, strings.Fields(command)...).Expect(t, 0, "could not check that")
	}

	// The old state can start the machines, and finds out before it changes anything on them.
	result := old.Slipway(t, "apply", "--yes").Expect(t, exitFailed, outOfDate)
	assert.Check(t, cmp.Contains(result.Stdout, "could not check that"))
	assert.Check(t, !strings.Contains(result.Stderr, "/register"), result.Stderr)
	assert.Equal(t, c.copies(t), before)
	c.Slipway(t, "output").OK(t)
}
