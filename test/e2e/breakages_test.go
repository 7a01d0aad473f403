//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/wait"
	"slipway/test/harness"
)

const (
	// noticeLimit is how soon after a breakage slipway must have named it.
	noticeLimit = 30 * time.Second
	// recoveryLimit is how long the cluster may take to be healthy once the advice has been followed.
	recoveryLimit = 2 * time.Minute
)

// breakage is one way to break a cluster. The test knows how it is reported, and not how it is repaired.
type breakage struct {
	name   string
	damage func(*testing.T, *patient)
	// command finds it. The default is status.
	command string
	// problems has a pattern for each problem that must be reported, in order. No other may be.
	problems []string
	// whileBroken, if set, looks at more before the repair.
	whileBroken func(*testing.T, *patient)
	// first and then do what the advice asks of a person, before and after its command. then gets that command's output.
	first func(*testing.T, *patient)
	then  func(t *testing.T, p *patient, output string)
}

// patient is the cluster that is broken and repaired: three control planes and two workers, on the user's own hosts.
type patient struct {
	*harness.Cluster
	distribution string
	hosts        map[string]*harness.Host
	kubectl      harness.Kubectl
}

// TestBreakages breaks one cluster in each way in turn, and repairs it by doing what slipway says.
// To run some of them, add their names to -test.run, as in TestBreakages/plain/kubelet.
func TestBreakages(t *testing.T) {
	eachDistribution(t, tiers{"plain": full, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		p := newPatient(t, distribution)
		for _, b := range breakages {
			if !t.Run(b.name, func(t *testing.T) { p.suffer(t, b) }) {
				p.rescue(t)
			}
		}
		p.ExpectSettled(t)
		p.Check(t)
	})
}

func newPatient(t *testing.T, distribution string) *patient {
	var specs []harness.HostSpec
	for _, name := range []string{"cp-1", "cp-2", "cp-3", "work-1", "work-2"} {
		specs = append(specs, harness.HostSpec{Name: name})
	}
	f := harness.NewOpenFleet(t, specs...)
	p := &patient{distribution: distribution, hosts: map[string]*harness.Host{}}
	for _, h := range f.Hosts {
		p.hosts[h.Name] = h
	}
	p.Cluster = f.Cluster(t, f.Provider()+`kubernetes: {distribution: `+distribution+`, version: `+kubernetes+`, extraArgs: {etcd: {quota-backend-bytes: "`+smallQuota+`"}}}
pools:
  - {name: cp, roles: [control-plane, etcd], hosts: `+harness.List(f.Hosts[:3]...)+`}
  - {name: work, roles: [worker], hosts: `+harness.List(f.Hosts[3:]...)+`}
`)
	p.Apply(t)
	p.kubectl = p.Kubectl(t)

	// The advice names slipway and kubectl as an operator has them.
	assert.NilError(t, os.Mkdir(p.Path("bin"), 0o755))
	assert.NilError(t, os.Symlink(p.Program, p.Path("bin/slipway")))
	assert.NilError(t, os.Symlink(p.kubectl.Program, p.Path("bin/kubectl")))
	p.awaitHealth(t, "status")
	return p
}

func (p *patient) suffer(t *testing.T, b breakage) {
	command := cmp.Or(b.command, "status")
	b.damage(t, p)
	broken := time.Now()
	problem := p.awaitReport(t, command, b.problems)
	noticed := time.Since(broken)
	t.Logf("%s reports, after %s:\n%s", command, noticed.Round(time.Second), problem)
	assert.Check(t, noticed <= noticeLimit, "that took %s", noticed)
	if b.whileBroken != nil {
		b.whileBroken(t, p)
	}
	p.follow(t, problem, b)
	p.awaitHealth(t, command)
}

// awaitReport runs the command until it exits 6 with exactly these problems, and returns the text of the first.
func (p *patient) awaitReport(t *testing.T, command string, patterns []string) (first string) {
	t.Helper()
	// It goes on past noticeLimit, so that a late report is told from none.
	assert.NilError(t, wait.Paced(harness.Context(t), "the report", 2*noticeLimit, time.Second, func(context.Context) error {
		result := p.Slipway(t, command)
		problems := problemsIn(command, result)
		matches := result.Code == exitUnhealthy && len(problems) == len(patterns)
		for i := 0; matches && i < len(patterns); i++ {
			matches = regexp.MustCompile("(?s)^" + patterns[i]).MatchString(problems[i])
		}
		if matches {
			first = problems[0]
			return nil
		}
		if len(problems) > 0 {
			t.Logf("meanwhile, %s reports:\n%s", command, strings.Join(problems, "\n"))
		}
		return fmt.Errorf("%s exits %d:\n%s", command, result.Code, result.Output())
	}))
	return first
}

// problemsIn returns the text of each problem, with its advice. check goes on after its first failure, and advises on that.
func problemsIn(command string, result harness.Result) []string {
	if command == "status" {
		return strings.Split(result.Stdout, "\nproblem: ")[1:]
	}
	if _, failures, failed := strings.Cut(result.Stdout, "\nFAILED "); failed {
		return []string{strings.TrimSpace(failures) + "\n" + result.Stderr}
	}
	return nil
}

var (
	advicePattern  = regexp.MustCompile(`(?m)^ *next: (.*)$`)
	commandPattern = regexp.MustCompile("`([^`]+)`")
)

// follow does what the problem's advice says. It gives a shell the command as it was printed.
func (p *patient) follow(t *testing.T, problem string, b breakage) {
	t.Helper()
	advice := advicePattern.FindStringSubmatch(problem)
	assert.Assert(t, advice != nil, "the problem comes with no advice")
	if b.first != nil {
		b.first(t, p)
	}
	command := commandPattern.FindStringSubmatch(advice[1])
	if command == nil {
		assert.Assert(t, b.first != nil, "the advice has no command")
		return
	}
	line := command[1]
	if strings.HasPrefix(line, "slipway apply") {
		// There is no terminal at which to approve the plan.
		line += " --yes"
	}
	output := p.Run(t, "sh", "-c", `export PATH="$HOME/bin:$PATH" KUBECONFIG="$1"; `+line, "sh", p.kubectl.Config).OK(t)
	if b.then != nil {
		b.then(t, p, output)
	}
}

func (p *patient) awaitHealth(t *testing.T, command string) {
	t.Helper()
	assert.NilError(t, wait.Paced(harness.Context(t), "a healthy cluster", recoveryLimit, time.Second, func(context.Context) error {
		if err := p.Slipway(t, "status").Err(); err != nil || command == "status" {
			return err
		}
		return p.Slipway(t, command).Err()
	}))
}

// rescue tries to give the next breakage a healthy cluster after one has failed. If it cannot, the test ends.
func (p *patient) rescue(t *testing.T) {
	if p.Slipway(t, "status").Code == 0 {
		return
	}
	for _, h := range p.hosts {
		h.Restart(t)
	}
	p.Apply(t)
	p.awaitHealth(t, "status")
}

// sh runs a script at the node's console.
func (p *patient) sh(t *testing.T, node, script string) {
	t.Helper()
	p.hosts[node].Sh(t, script)
}

// shAtEnd runs one once the breakage is over, whether or not it was repaired.
func (p *patient) shAtEnd(t *testing.T, node, script string) {
	t.Cleanup(func() { p.sh(t, node, script) })
}

// stop ends a component of the control plane for good.
func (p *patient) stop(t *testing.T, component string, nodes ...string) {
	t.Helper()
	for _, node := range nodes {
		if p.distribution == "plain" {
			// An API server that has open watches takes a minute to end by itself.
			p.sh(t, node, "systemctl stop --no-block "+component)
		} else {
			p.sh(t, node, "rm /etc/kubernetes/manifests/"+component+".yaml")
		}
		p.signal(t, node, "KILL", component)
	}
}

// signal sends one to the node's process of that name, if there is one.
func (p *patient) signal(t *testing.T, node, signal, program string) {
	t.Helper()
	p.hosts[node].Sh(t, `for pid in $(pidof "$2"); do kill -s "$1" "$pid" || :; done`, signal, program)
}
