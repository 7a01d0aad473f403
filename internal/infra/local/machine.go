package local

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/crypto/ssh"

	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

//go:embed entry.sh
var entryScript string

//go:embed isolate.sh
var isolateScript string

func (p *Provider) machineSteps() []plan.Step {
	var steps []plan.Step
	for _, n := range p.Config.Nodes() {
		status := p.status(n.Name)
		if status == infra.Running {
			continue
		}
		step := p.containerStep(infra.MachineStep(n.Name), p.machineSpec(n.Name))
		step.Node = n.Name
		if status == infra.Unpinned {
			step.Summary = "pin the host key of " + p.containerName(n.Name)
			step.Changes = []plan.Change{{Action: plan.Create, Subject: "host key pin"}}
		}
		boot := step.Run
		step.Run = func(ctx context.Context) error {
			// The address is saved before a container holds it, so no later run can give it to another.
			if err := p.Ledger.Write(ctx, func(r *infra.Record) { r.Machines[n.Name] = p.wanted.Machines[n.Name] }); err != nil {
				return err
			}
			if err := boot(ctx); err != nil {
				return err
			}
			return p.pin(ctx, n.Name)
		}
		steps = append(steps, step)
	}
	return steps
}

func (p *Provider) machineSpec(machine string) containerSpec {
	spec := containerSpec{
		suffix:  machine,
		address: p.wanted.Machines[machine].Address,
		flags: []string{
			"--privileged", "--cgroupns", "private", "--pids-limit", "-1", "--stop-signal", "SIGRTMIN+3",
			// containerd's overlays cannot sit on the container's own, and the kubelet measures a real file system.
			"--tmpfs", "/run", "--tmpfs", "/tmp", "--volume", cmp.Or(p.ImagesDir, "/var/lib/containerd"), "--volume", "/var/lib/kubelet",
		},
		script: entryScript,
		args:   append([]string{host.KeyLine(p.Login.PublicKey())}, upstreamResolvers()...),
	}
	if p.Config.Provider.Local.Isolated {
		spec.script, spec.args = isolateScript+entryScript, []string{p.gateway(), host.KeyLine(p.Login.PublicKey())}
	}
	if p.publishesPorts() {
		spec.flags = append(spec.flags, "--publish", loopback+"::"+strconv.Itoa(sshPort))
	}
	return spec
}

// pin records a new container's host key. It is read through the engine, so first contact is verified
// and the private half never leaves the machine. A key once pinned is never read again.
func (p *Provider) pin(ctx context.Context, machine string) error {
	c, err := p.inspect(ctx, machine)
	if err != nil {
		return err
	}
	p.remember(machine, c)
	identity := p.wanted.Machines[machine]
	if identity.ID == c.ID {
		return nil
	}
	identity.ID = c.ID
	err = wait.Until(ctx, "the machine's host key", time.Minute, func(ctx context.Context) error {
		out, err := p.engine.output(ctx, "exec", c.ID, "cat", "/etc/ssh/ssh_host_ed25519_key.pub")
		if err != nil {
			// No key will come from a container that has ended, or through an engine that is down.
			if now, gone := p.inspect(ctx, machine); gone != nil || !now.runs() {
				return wait.Permanent(err)
			}
			return err
		}
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(out))
		if err != nil {
			return fmt.Errorf("reading the host key: %w", err)
		}
		identity.HostKey = host.KeyLine(key)
		return nil
	})
	if err != nil {
		return err
	}
	return p.Ledger.Write(ctx, func(r *infra.Record) { r.Machines[machine] = identity })
}
