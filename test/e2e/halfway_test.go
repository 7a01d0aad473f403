//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestSafetyWithoutAControlPlane stops between the two plans that replace the only control plane, and runs the other commands there.
func TestSafetyWithoutAControlPlane(t *testing.T) {
	runsIn(t, exhaustive)
	fleet := harness.NewFleet(t, harness.HostSpec{Name: "etcd"}, harness.HostSpec{Name: "cp"}, harness.HostSpec{Name: "spare"}, harness.HostSpec{Name: "work"})
	etcd, old, spare := fleet.Hosts[0], fleet.Hosts[1], fleet.Hosts[2]
	c := fleet.Cluster(t, fleet.Provider()+"kubernetes: {version: "+kubernetes+"}\npools:\n"+
		"  - {name: etcd, roles: [etcd], hosts: "+harness.List(etcd)+"}\n"+
		"  - {name: cp, roles: [control-plane], hosts: "+harness.List(old)+"}\n"+
		"  - {name: work, roles: [worker], hosts: "+harness.List(fleet.Hosts[3])+"}\n")
	c.Apply(t)
	c.Run(t, "sh", "-c", `cp -a .slipway earlier.slipway && cp "$0" earlier.yaml`, harness.File).OK(t)
	old.Stop(t)
	c.Edit(t, harness.File, "{address: "+old.Address+"}", "{name: cp, address: "+spare.Address+"}")

	// script gives it a terminal, on which it is told yes to the removal and no to the rest.
	declined := c.Run(t, "sh", "-c", `printf 'y\nn\n' | script -qec "'$0' replace cp" /dev/null`, os.Getenv("SLIPWAY_BINARY"))
	assert.Assert(t, cmp.Contains(declined.Expect(t, exitFailed).Stdout, "removed, and not back yet: cp"))

	for _, want := range []struct {
		command string
		code    int
		says    string
	}{
		{"status", exitUnhealthy, "`slipway apply`, which makes it"},
		{"kubeconfig", 0, "server: https://" + spare.Address},
		{"output endpoint", 0, "https://" + spare.Address},
		{"logs", 0, "Wrote"},
		{"certs list", 0, "etcd-ca"},
		{"render --out rendered", 0, "Wrote"},
		{"ssh etcd -- hostname", 0, "etcd"},
		{"plan", 0, "node/cp/kube-apiserver"},
		{"check", exitUnhealthy, "no API server is ready"},
		{"tunnel -- true", exitUnhealthy, "no API server is ready"},
		{"join-token", exitUnhealthy, "no API server is ready"},
		{"certs renew --yes", exitRefused, "slipway apply"},
		{"rotate encryption-key --yes", exitRefused, "slipway apply"},
		{"reboot", exitRefused, "node/etcd/reboot"}, // it is planned, and there is no terminal to confirm it on
		{"backup --out halfway.backup", 0, "cluster/backup"},
		{"backup show halfway.backup", 0, c.Name},
	} {
		result := c.Slipway(t, strings.Fields(want.command)...)
		assert.Check(t, result.Code == want.code && strings.Contains(result.Output(), want.says), "%+v", result)
	}
	c.Apply(t)
	c.Slipway(t, "status").OK(t)

	// The earlier state knows only the control plane that is gone, so it is the worker that shows it to be old.
	c.Run(t, "sh", "-c", "mv .slipway later.slipway && mv earlier.slipway .slipway").OK(t)
	for _, command := range [][]string{{"apply", "--yes"}, {"destroy", "--confirm", c.Name}} {
		c.Slipway(t, append(command, "-f", "earlier.yaml")...).Expect(t, exitRefused, "work was changed by a run that it has not seen")
	}
	c.Run(t, "sh", "-c", "rm -r .slipway && mv later.slipway .slipway").OK(t)
}
