package local

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"slipway/internal/fail"
	"slipway/internal/host"
	"slipway/internal/infra"
)

// Conn implements infra.Connector.
func (o *observed) Conn(machine string) *host.SSH {
	key := infra.ConnKey{Machine: machine, ID: o.Store.Read().Machines[machine].ID}
	return o.conns.Get(key, func(ctx context.Context) (host.Target, error) { return o.locate(ctx, machine) }, o.Log)
}

// locate says how to log in to a machine, having made sure that it runs. It goes by the saved record.
func (o *observed) locate(ctx context.Context, machine string) (host.Target, error) {
	record := o.Store.Read()
	identity := record.Machines[machine]
	c, err := o.currentContainer(ctx, machine)
	if err != nil {
		return host.Target{}, err
	}
	if !c.runs() || c.ID != identity.ID {
		return host.Target{}, fmt.Errorf("container %s is not running", o.containerName(machine))
	}
	target := host.Target{Address: c.published(sshPort), User: "root", Login: o.Login, MoreLogins: o.OldLogins, HostKey: identity.HostKey}
	if target.Address != "" {
		return target, nil
	}
	// Without the bridge, a packet for the container would leave by the default route and reach some other host.
	attached, err := attachedRanges()
	if err != nil || !slices.Contains(attached, record.Network) {
		return host.Target{}, fail.Failed.Errorf("this computer has no interface on the machines' network %s", record.Network).
			Then("run slipway where the containers run, or run slipway destroy, set provider.local.publishPorts: true and apply")
	}
	target.Address = net.JoinHostPort(identity.Address, strconv.Itoa(sshPort))
	return target, nil
}

// currentContainer inspects the machine's container, unless that was done a moment ago.
func (o *observed) currentContainer(ctx context.Context, machine string) (container, error) {
	if c, found := o.justRunning.LoadAndDelete(machine); found {
		return c.(container), nil
	}
	return o.engine.inspect(ctx, o.containerName(machine))
}

// Console implements infra.Observation. It goes by the cluster's name, since the UID is lost with the state.
func (o *observed) Console(machine string) func(context.Context, host.Cmd) error {
	return func(ctx context.Context, cmd host.Cmd) error {
		c := o.container(machine)
		if !c.runs() || c.Config.Labels[clusterLabel] != o.Config.Name {
			return fmt.Errorf("container %s is not running", o.containerName(machine))
		}
		return o.engine.run(ctx, nil, cmd.Stdout, append([]string{"exec", c.ID}, cmd.Argv...)...)
	}
}

// Reboot implements infra.Observation. Pods outlast systemd's shutdown, so the engine ends them after a while.
func (o *observed) Reboot(ctx context.Context, machine string) error {
	return o.engine.change(ctx, "restart", "-t", "10", o.Store.Read().Machines[machine].ID)
}
