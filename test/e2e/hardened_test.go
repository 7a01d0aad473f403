//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestHardenedLogins makes a cluster through every obstacle that TestLogins meets one at a time.
func TestHardenedLogins(t *testing.T) {
	runsIn(t, exhaustive)
	f := harness.NewFleet(t, harness.HostSpec{Name: "a"}, harness.HostSpec{Name: "b", OS: harness.Debian12})
	for i, shell := range []string{"/usr/bin/fish", "/usr/bin/tcsh"} {
		f.Hosts[i].Sh(t, `usermod --shell "$1" ops; echo ops:CANARY | chpasswd
			printf '%s\n' 'ops ALL=(ALL) ALL' 'Defaults secure_path=/usr/sbin:/usr/bin, umask=0027' >/etc/sudoers.d/login
			echo 'echo Welcome; umask 027' | tee /home/ops/.tcshrc >/etc/fish/conf.d/site.fish
			echo 'MaxSessions 2' >/etc/ssh/sshd_config.d/site.conf; systemctl restart ssh`, shell)
	}
	f.Write(t, "password", "CANARY\n")
	f.Write(t, harness.KnownHostsFile, "")
	workers := "- {name: work, roles: [worker], hosts: " + harness.List(f.Hosts[1]) + "}\n"
	c := f.Cluster(t, f.Provider("sudoPassword: {file: password}")+fmt.Sprintf(
		"pools:\n- {name: cp, roles: [control-plane, etcd, worker], hosts: [{name: a.example.test, address: %s}]}\n", f.Hosts[0].Address)+workers)

	creation := c.Slipway(t, "apply", "--yes", "--accept-new-host-keys", "-v").Expect(t, 0)
	assert.Check(t, !strings.Contains(creation.Output(), "CANARY"))
	f.Hosts[1].Sh(t, "hostname renamed && systemctl restart kubelet")
	c.ExpectSettled(t)
	assert.DeepEqual(t, c.Check(t), allChecks)
	assert.Equal(t, c.SSH(t, "a.example.test", "id -u; hostname").OK(t), "0\na")

	f.Edit(t, harness.File, workers, "")
	c.Slipway(t, "apply", "--yes").Expect(t, exitRefused, "--allow-remove b")
	assert.Check(t, cmp.Contains(c.Slipway(t, "status").OK(t), f.Hosts[1].Address))
	assert.Equal(t, c.SSH(t, "b", "hostname").OK(t), "renamed")
	c.Slipway(t, "destroy", "--confirm", c.Name).OK(t)
	for _, h := range f.Hosts {
		h.Exec(t, "test", "-e", "/etc/kubernetes").Expect(t, 1)
	}
}
