package local

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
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

//go:embed resolver.sh
var resolverScript string

// machineStep creates or starts a machine that does not run, and pins its host key.
func (o *observed) machineStep(machine string, after []string) plan.Step {
	step := o.containerStep(infra.MachineStep(machine), o.machineSpec(machine), after)
	step.Node = machine
	if o.status(machine) == infra.Unpinned {
		step.Summary = "pin the host key of " + o.containerName(machine)
		step.Changes = []plan.Change{{Action: plan.Create, Subject: "host key pin"}}
	}
	boot := step.Run
	step.Run = func(ctx context.Context) error {
		// The address is saved before a container holds it, so no later run can give it to another.
		if err := o.Store.Write(ctx, func(r *infra.Record) { r.Machines[machine] = o.wanted.Machines[machine] }); err != nil {
			return err
		}
		if err := boot(ctx); err != nil {
			return err
		}
		return o.pin(ctx, machine)
	}
	return step
}

func (o *observed) machineSpec(machine string) containerSpec {
	spec := containerSpec{
		suffix:  machine,
		isNode:  true,
		address: o.wanted.Machines[machine].Address,
		flags: []string{
			"--privileged", "--cgroupns", "private", "--pids-limit", "-1", "--stop-signal", "SIGRTMIN+3",
			// containerd's overlays cannot sit on the container's own, and the kubelet measures a real file system.
			"--tmpfs", "/run", "--tmpfs", "/tmp",
			"--volume", cmp.Or(o.ImagesDir, "/var/lib/containerd"), "--volume", "/var/lib/kubelet",
		},
		script: entryScript,
		args:   []string{host.KeyLine(o.Login.PublicKey())},
	}
	switch {
	case o.Config.Provider.Local.Isolated:
		spec.script = isolateScript + entryScript
		spec.args = slices.Insert(spec.args, 0, o.gateway())
	case o.engine.name == docker:
		spec.script = resolverScript + entryScript
		spec.args = slices.Insert(spec.args, 0, o.gateway())
	}
	if o.engine.name == docker {
		// A daemon may be set to put its own init first, or to remap users. systemd must be the first process, and real root.
		spec.flags = append(spec.flags, "--init=false", "--userns=host")
	}
	if o.publishesPorts() {
		spec.flags = append(spec.flags, "--publish", loopback+"::"+strconv.Itoa(sshPort))
	}
	return spec
}

// pin records a new container's host key. It is read through the engine, so first contact is verified
// and the private half never leaves the machine. A key once pinned is never read again.
func (o *observed) pin(ctx context.Context, machine string) error {
	c, err := o.engine.inspect(ctx, o.containerName(machine))
	if err != nil {
		return err
	}
	o.justRunning.Store(machine, c)
	identity := o.wanted.Machines[machine]
	if identity.ID == c.ID {
		return nil
	}
	identity.ID = c.ID
	err = wait.Until(ctx, "the machine's host key", wait.Stretched(ctx, time.Minute), func(ctx context.Context) error {
		out, err := o.engine.readFile(ctx, c.ID, "/etc/ssh/ssh_host_ed25519_key.pub")
		if err != nil {
			// No key will come from a container that has ended, or through an engine that is down.
			now, inspectErr := o.engine.inspect(ctx, o.containerName(machine))
			if inspectErr != nil || !now.runs() {
				return wait.Permanent(err)
			}
			return err
		}
		key, _, _, _, err := ssh.ParseAuthorizedKey(out)
		if err != nil {
			return fmt.Errorf("reading the host key: %w", err)
		}
		identity.HostKey = host.KeyLine(key)
		return nil
	})
	if err != nil {
		return err
	}
	return o.Store.Write(ctx, func(r *infra.Record) { r.Machines[machine] = identity })
}
