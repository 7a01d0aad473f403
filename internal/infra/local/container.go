package local

import (
	"context"
	"slices"

	"slipway/internal/plan"
)

// containerSpec is what differs between a machine and the load balancer.
type containerSpec struct {
	suffix, address string
	isNode          bool
	flags           []string
	// script is the first process. Values reach it only through args.
	script string
	args   []string
}

// containerStep creates or starts a container, according to what was observed.
func (o *observed) containerStep(id string, spec containerSpec, after []string) plan.Step {
	name := o.containerName(spec.suffix)
	step := plan.Step{
		ID:    id,
		After: after,
		Next:  "see `" + o.engine.name + " logs " + name + "`, then run the command again",
	}
	c, exists := o.containers[name]
	switch {
	case !c.hasRun():
		step.Summary = "create container " + name + " at " + spec.address
		step.Changes = []plan.Change{{Action: plan.Create, Subject: "container " + name, Detail: spec.address}}
		step.Run = func(ctx context.Context) error {
			if exists {
				if err := o.engine.change(ctx, o.engine.removeArgs(c)...); err != nil {
					return err
				}
			}
			return o.create(ctx, spec)
		}
	case c.runs():
		step.Run = func(context.Context) error { return nil }
	default:
		verb := "start"
		if c.State.Paused {
			verb = "unpause"
		}
		step.Summary = verb + " container " + name
		step.Changes = []plan.Change{{Action: plan.Start, Subject: "container " + name, Detail: "not running"}}
		step.Run = func(ctx context.Context) error { return o.engine.change(ctx, verb, c.ID) }
	}
	return step
}

func (o *observed) create(ctx context.Context, spec containerSpec) error {
	image, err := o.engine.machineImage(ctx)
	if err != nil {
		return err
	}
	info, err := o.engine.info(ctx)
	if err != nil {
		return err
	}
	var global, quirks []string
	if o.engine.name == podman && info.native && !info.rootless {
		global, quirks = PodmanQuirks()
	}
	if info.native && spec.isNode {
		quirks = append(quirks, deviceMapperFlags()...)
	}
	return o.engine.change(ctx, slices.Concat(
		global,
		[]string{"run", "--detach", "--pull", "never", "--name", o.containerName(spec.suffix), "--hostname", spec.suffix},
		[]string{"--network", o.networkName(), "--ip", spec.address, "--restart", "unless-stopped"},
		o.labelFlags(), quirks, spec.flags,
		[]string{"--entrypoint", "/bin/sh", image.Image(), "-euc", spec.script, "entry"}, spec.args,
	)...)
}
