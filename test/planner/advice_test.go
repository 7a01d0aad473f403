package planner

import (
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/pki"
	"slipway/test/sim"
)

// operator runs commands, and does only what the last error has advised.
type operator struct {
	*sim.World
	t    *testing.T
	file *sim.File
	// advice is the last error's next action.
	advice string
}

// commandOf returns the simulator's form of a command line. Every removal is allowed there anyway.
func commandOf(t *testing.T, line string) sim.Command {
	t.Helper()
	line, skips := strings.CutSuffix(line, " --skip-unreachable")
	line, _, _ = strings.Cut(line, " --allow-remove")
	var command sim.Command
	switch words := strings.Fields(line); words[1] {
	case "apply":
		command = sim.Apply()
	case "replace":
		command = sim.Replace(words[2:]...)
	case "reboot":
		command = sim.Reboot(words[2:]...)
	case "certs":
		command = sim.Renew()
	case "destroy":
		command = sim.Destroy()
	case "rotate":
		command = sim.Rotate(pki.Kind(words[2]))
	default:
		t.Fatalf("the simulator cannot run %q", line)
	}
	if skips {
		return command.Skipping()
	}
	return command
}

// fails runs a command that must fail with advice.
func (o *operator) fails(line string) {
	o.t.Helper()
	o.SetFile(o.file.String())
	err := o.Try(commandOf(o.t, line)).Err
	assert.Assert(o.t, err != nil, "%s has succeeded", line)
	_, advice, advised := strings.Cut(err.Error(), fail.NextPrefix)
	assert.Assert(o.t, advised, "%s gives no advice: %v", line, err)
	o.advice = advice
}

// told demands that the advice has these words.
func (o *operator) told(words string) {
	o.t.Helper()
	assert.Assert(o.t, strings.Contains(o.advice, words), "the advice is: %s", o.advice)
}

// follows runs a command that the advice names, which must succeed.
func (o *operator) follows(line string) {
	o.t.Helper()
	o.told(line)
	o.runs(line)
}

func (o *operator) runs(line string) {
	o.t.Helper()
	o.SetFile(o.file.String())
	o.Do(commandOf(o.t, line))
}

func (o *operator) killedIn(line, step string) {
	o.t.Helper()
	o.SetFile(o.file.String())
	killIn(o.t, o.World, commandOf(o.t, line), step)
}

// TestAdviceLeadsOut gets into trouble in each way, does as it is told, and must end with a healthy cluster and an empty plan.
func TestAdviceLeadsOut(t *testing.T) {
	onHosts := func() *sim.File { return sim.HighlyAvailable(sim.Hosts, sim.Plain) }
	onCloud := func() *sim.File { return sim.HighlyAvailable(sim.Cloud, sim.Plain) }
	small := func() *sim.File { return sim.Small(sim.Cloud, sim.Plain) }
	for name, way := range map[string]struct {
		file func() *sim.File
		play func(*operator)
	}{
		"a host is gone for good": {onHosts, func(o *operator) {
			stop(o.World, "work-2")
			o.fails("slipway certs renew")
			o.told("take it out of the file")
			o.file.Pool("work").Count--
			o.follows("slipway apply --allow-remove work-2")
			o.runs("slipway certs renew")
		}},
		"a server does not answer": {onCloud, func(o *operator) {
			o.Machine("work-1").BreakSSH()
			o.fails("slipway apply")
			o.follows("slipway replace work-1")
		}},
		"two servers do not answer, and one is replaced": {onCloud, func(o *operator) {
			o.Machine("work-1").BreakSSH()
			o.Machine("cp-3").BreakSSH()
			o.fails("slipway replace cp-3")
			o.told("--skip-unreachable")
			o.runs("slipway replace cp-3 --skip-unreachable")
			o.fails("slipway apply")
			o.follows("slipway replace work-1")
		}},
		"a dead control plane holds up an upgrade": {onHosts, func(o *operator) {
			stop(o.World, "cp-3")
			o.file.Version = "1.36"
			o.fails("slipway apply")
			o.told("--skip-unreachable")
			o.fails("slipway apply --skip-unreachable")
			o.told("put this edit off")
			o.file.Version = "1.35"
			o.file.Pool("cp").Count--
			o.follows("slipway apply --allow-remove cp-3")
			o.file.Version = "1.36"
			o.runs("slipway apply")
		}},
		"a control plane dies in the middle of an upgrade": {onCloud, func(o *operator) {
			o.file.Version = "1.36"
			o.killedIn("slipway apply", "node/cp-2/kube-apiserver")
			o.Machine("cp-3").BreakSSH()
			o.fails("slipway apply --skip-unreachable")
			o.told("bring cp-3 back; if it is gone for good")
			o.follows("slipway replace cp-3")
		}},
		"a control plane dies before an upgrade has reached any": {onCloud, func(o *operator) {
			o.file.Version = "1.36"
			o.killedIn("slipway apply", "node/cp-1/kube-apiserver")
			o.Machine("cp-3").BreakSSH()
			o.fails("slipway apply --skip-unreachable")
			o.told("put this edit off")
			o.file.Version = "1.35"
			o.follows("slipway replace cp-3")
		}},
		"a worker dies in the middle of a rotation": {onHosts, func(o *operator) {
			o.killedIn("slipway rotate ca", "switch:node/cp-2/etcd")
			stop(o.World, "work-2")
			o.fails("slipway rotate ca")
			o.told("--skip-unreachable")
			o.runs("slipway rotate ca --skip-unreachable")
			o.Machine("work-2").Start()
			o.Wait(time.Minute)
			o.runs("slipway apply")
		}},
		"a control plane dies in the middle of a rotation": {onCloud, func(o *operator) {
			o.killedIn("slipway rotate ca", "switch:node/cp-2/etcd")
			o.Machine("cp-3").BreakSSH()
			o.fails("slipway rotate ca --skip-unreachable")
			o.follows("slipway replace cp-3")
			o.runs("slipway rotate ca")
		}},
		"another rotation is unfinished": {small, func(o *operator) {
			o.killedIn("slipway rotate ca", "switch:node/cp-1/etcd")
			o.fails("slipway rotate encryption-key")
			o.follows("slipway rotate ca")
			o.runs("slipway rotate encryption-key")
		}},
		"a rotation meets an unfinished upgrade": {small, func(o *operator) {
			o.file.Version = "1.36"
			o.killedIn("slipway apply", "node/work-1/kubelet")
			o.fails("slipway rotate ca")
			o.follows("slipway apply")
			o.runs("slipway rotate ca")
		}},
		"a renewal meets a node that is not applied": {small, func(o *operator) {
			o.file.Pool("work").Count++
			o.fails("slipway certs renew")
			o.follows("slipway apply")
			o.runs("slipway certs renew")
		}},
		"a reboot meets a node that has left the file": {onCloud, func(o *operator) {
			o.file.Pool("work").Count--
			o.fails("slipway reboot")
			o.follows("slipway apply")
			o.runs("slipway reboot")
		}},
		"a half removed node is put back in the file": {onCloud, func(o *operator) {
			o.file.Pool("work").Count--
			o.killedIn("slipway apply", "shrink:node/work-2/forget")
			o.file.Pool("work").Count++
			o.fails("slipway apply")
			o.follows("slipway replace work-2")
		}},
		"nodes get other roles": {onHosts, func(o *operator) {
			o.file.Pool("work").Roles = []config.Role{config.ControlPlane, config.Worker}
			o.fails("slipway apply")
			o.told("slipway replace work-1 work-2")
			o.fails("slipway replace work-1")
			o.follows("slipway replace work-1 work-2")
		}},
		"every etcd member gets other roles": {onHosts, func(o *operator) {
			o.file.Pool("cp").Roles = append(o.file.Pool("cp").Roles, config.Worker)
			o.fails("slipway apply")
			o.told("one etcd member must keep its roles")
			const kept = "{name: cp-3, address: 192.0.2.13}"
			o.Edit(", "+kept, "")
			o.Edit("pools:\n", "pools:\n  - {name: kept, roles: [control-plane, etcd], hosts: ["+kept+"]}\n")
			o.Do(sim.Replace("cp-1", "cp-2"))
			o.runs("slipway replace cp-3")
		}},
		"a minor version is skipped": {small, func(o *operator) {
			o.file.Version = "1.37"
			o.fails("slipway apply")
			o.told("each of 1.36, 1.37 in turn")
			for _, o.file.Version = range []string{"1.36", "1.37"} {
				o.runs("slipway apply")
			}
		}},
		"an unfinished upgrade is overtaken": {small, func(o *operator) {
			o.file.Version = "1.36"
			o.killedIn("slipway apply", "node/work-1/kubelet")
			o.file.Version = "1.37"
			o.fails("slipway apply")
			o.told("kubernetes.version to 1.36")
			for _, o.file.Version = range []string{"1.36", "1.37"} {
				o.runs("slipway apply")
			}
		}},
		"control planes are added in an upgrade": {small, func(o *operator) {
			o.file.Version = "1.36"
			o.file.Pool("cp").Count = 3
			o.fails("slipway apply")
			o.told("one after the other")
			o.file.Version = "1.35"
			o.runs("slipway apply")
			o.file.Version = "1.36"
			o.runs("slipway apply")
		}},
		"the only control plane needs another type": {small, func(o *operator) {
			o.file.Pool("cp").Type = "cx33"
			o.fails("slipway apply")
			o.told("undo the edit and add two more first")
			o.file.Pool("cp").Type = ""
			o.file.Pool("cp").Count = 3
			o.runs("slipway apply")
			o.file.Pool("cp").Type = "cx33"
			o.runs("slipway apply")
		}},
		"the only etcd member is replaced": {small, func(o *operator) {
			o.fails("slipway replace cp-1")
			o.told("add two members first")
			o.file.Pool("cp").Count = 3
			o.runs("slipway apply")
			o.runs("slipway replace cp-1")
		}},
		"the only etcd member is lost": {small, func(o *operator) {
			backup := o.Backup()
			o.Machine("cp-1").Delete()
			o.fails("slipway replace cp-1")
			o.told("slipway restore BACKUP --allow-remove cp-1")
			o.Do(sim.Restore(backup, "cp-1"))
		}},
		"a member has lost its data": {onCloud, func(o *operator) {
			o.Machine("cp-2").LoseEtcdData()
			o.fails("slipway apply")
			o.follows("slipway replace cp-2")
		}},
		"most members are gone": {onHosts, func(o *operator) {
			backup := o.Backup()
			stop(o.World, "cp-2", "cp-3")
			o.file.Pool("cp").Count = 1
			o.fails("slipway apply")
			o.told("slipway restore BACKUP --allow-remove cp-2,cp-3")
			o.Do(sim.Restore(backup, "cp-2", "cp-3"))
		}},
		"a CA has expired": {small, func(o *operator) {
			o.Wait(3700 * day)
			o.fails("slipway certs renew")
			o.follows("slipway rotate ca")
		}},
		"a flag ends a service during a rotation": {small, func(o *operator) {
			o.file.SetFlag("scheduler", sim.BadFlag, "true")
			o.fails("slipway rotate ca")
			o.told("fix the cause, then run the command again")
			o.file.Flags = nil
			o.runs("slipway rotate ca")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := &operator{t: t, file: way.file()}
			o.World = created(t, o.file)
			way.play(o)
			o.AssertSettled()
			o.Wait(time.Minute)
			status := o.Status()
			assert.Check(t, status.Healthy, status.Problems)
		})
	}
}
