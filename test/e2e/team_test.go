//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestTeam makes a cluster from what init writes, and then runs the commands of three runbooks as their pages have them.
func TestTeam(t *testing.T) {
	runsIn(t, full)
	fleet := harness.NewOpenFleet(t, harness.HostSpec{Name: "cp-1"}, harness.HostSpec{Name: "work-1"}, harness.HostSpec{Name: "work-2"})
	origin := t.TempDir()
	fleet.Run(t, "git", "init", "--bare", origin).OK(t)
	ana, ben := newColleague(t, fleet.User, "ana", origin), newColleague(t, harness.NewUser(t), "ben", origin)
	const whoAmI = "kubectl auth whoami -o jsonpath={.status.userInfo.username}"
	const file = "cluster/slipway.yaml"

	step := inOrder(t)
	step("the first apply", func(t *testing.T) {
		ana.follow(t, "slipway init team --control-plane ops@"+fleet.Hosts[0].Address+
			" --worker ops@"+fleet.Hosts[1].Address+" --worker ops@"+fleet.Hosts[2].Address).OK(t)
		said := ana.follow(t, "slipway apply").Expect(t, 0, "made an identity", "Next:").Stderr
		_, next, _ := strings.Cut(said, "Next:")
		t.Log(next)
		commands := regexp.MustCompile(`(?m)^  slipway .*$`).FindAllString(next, -1)
		assert.Equal(t, len(commands), 3)
		ana.follow(t, strings.Join(commands, "\n")).OK(t)
		assert.Equal(t, ana.follow(t, whoAmI).OK(t), "slipway:admin:ana")
		ana.follow(t, "git add --all; git commit --message first; git push").OK(t)
		assert.Equal(t, ana.follow(t, "git ls-files").OK(t), ".gitignore\n.slipway/team/state.age\nslipway.schema.json\nslipway.yaml")
	})
	step("a new teammate", func(t *testing.T) {
		blocks := runbookBlocks(t, "new-teammate.md", 4)
		ben.follow(t, "mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519; ssh-keygen -q -t ed25519 -N sesame -f ~/locked").OK(t)
		ben.Env = append(ben.Env, "SLIPWAY_IDENTITY="+ben.Path("locked"))
		key := ben.follow(t, blocks[0]).OK(t)
		ana.follow(t, blocks[1]).OK(t)
		ana.Write(t, file, ana.Read(t, file)+"state: {recipients: ["+key+"]}\n")
		for _, h := range fleet.Hosts {
			h.Sh(t, `echo "$1" >>~ops/.ssh/authorized_keys`, ben.Read(t, ".ssh/id_ed25519.pub"))
		}
		ana.follow(t, blocks[2]).Expect(t, 0, "Share ")
		ben.follow(t, blocks[3]).Expect(t, exitInvalid, "SLIPWAY_IDENTITY_PASSPHRASE")
		ben.Env = append(ben.Env, "SLIPWAY_IDENTITY_PASSPHRASE=sesame")
		ben.follow(t, blocks[3]+"slipway plan --detailed-exitcode").OK(t)
		assert.Equal(t, ben.follow(t, whoAmI).OK(t), "slipway:admin:ben")
	})
	step("maintenance", func(t *testing.T) {
		blocks := runbookBlocks(t, "maintenance.md", 3)
		ben.follow(t, blocks[0]+blocks[1]).OK(t)
		harness.Eventually(t, "work-1 to be off", func() error {
			if fleet.Hosts[1].Exec(t, "true").Err() == nil {
				return os.ErrExist
			}
			return nil
		})
		expectPrinted(t, ben.follow(t, "slipway status"), exitUnhealthy, "problem: work-1")
		ben.Edit(t, file, "#   kubelet: {maxPods: 110}", "  kubelet: {maxPods: 90}")
		ben.follow(t, "slipway apply").Expect(t, exitRefused, skipUnreachable)
		ben.follow(t, "slipway apply "+skipUnreachable).OK(t)
		fleet.Hosts[1].Start(t)
		ben.follow(t, blocks[2]).OK(t)
		assert.Equal(t, ben.follow(t, "kubectl get node work-1 -o jsonpath={.status.capacity.pods}{.spec.unschedulable}").OK(t), "90")
		ben.follow(t, "git commit --all --message maintenance; git push").OK(t)
	})
	step("the creator leaves", func(t *testing.T) {
		blocks := runbookBlocks(t, "teammate-leaves.md", 4)
		for _, h := range fleet.Hosts {
			h.Sh(t, `echo "$1" >~ops/.ssh/authorized_keys`, ben.Read(t, ".ssh/id_ed25519.pub"))
		}
		ana.follow(t, "kubectl get nodes").OK(t)
		ben.follow(t, blocks[0]).OK(t)
		ben.Edit(t, file, "state: {", "state: {removeCreator: true, ")
		assert.Check(t, cmp.Contains(ben.follow(t, blocks[1]).OK(t), "the cluster's creator"))
		ben.follow(t, blocks[2]+blocks[3]+"slipway plan --detailed-exitcode; kubectl get nodes").OK(t)
		ana.follow(t, "kubectl get nodes --insecure-skip-tls-verify").Expect(t, 1, "logged in")
		ana.follow(t, "git pull; slipway status").Expect(t, exitFailed, "cannot decrypt")
	})
}

// colleague is a user with slipway and kubectl on PATH, and a clone in the folder cluster.
type colleague struct{ *harness.User }

func newColleague(t *testing.T, user *harness.User, name, origin string) colleague {
	_, kubectl := harness.Bundled(t, kubernetes, "kubectl")
	user.Run(t, "sh", "-ec", `mkdir bin; ln -s "$1" bin/slipway; install "$2" bin/kubectl; git clone "$3" cluster`, "sh", user.Program, kubectl, origin).OK(t)
	user.Env = append(user.Env, "PATH="+user.Path("bin")+":"+os.Getenv("PATH"),
		"SLIPWAY_USER="+name, "EMAIL="+name+"@example.com", "GIT_AUTHOR_NAME="+name, "GIT_COMMITTER_NAME="+name)
	return colleague{user}
}

// follow runs commands in the clone, and answers yes to slipway's questions.
func (c colleague) follow(t *testing.T, script string) harness.Result {
	t.Helper()
	return c.Run(t, "sh", "-ec", "cd cluster\n"+`slipway() { command slipway --yes --accept-new-host-keys "$@"; }`+"\n"+script)
}

func runbookBlocks(t *testing.T, page string, count int) (blocks []string) {
	text, err := os.ReadFile("docs/runbooks/" + page)
	assert.NilError(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, block[1])
	}
	assert.Equal(t, len(blocks), count, page)
	return blocks
}
