//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// TestCloudAccess loses each way to a private node in turn.
func TestCloudAccess(t *testing.T) {
	runsIn(t, exhaustive)
	cloud := newHetzner(t)
	c := newOnCloud(t, cloud, provider(cloud, "hetzner", "location: fsn1, publicNet: {ipv4: false}, allow: {ssh: [0.0.0.0/0]}")+"kubernetes: {version: "+kubernetes+"}\n")
	c.apply(t)
	step := inOrder(t)
	step("another key takes the first one's place", c.swapKeys)
	step("allow.ssh leaves this computer out", c.lockOut)
	step("the bastion is deleted", func(t *testing.T) {
		cloud.Fake.DeleteServer(c.Name + "-bastion")
		assert.Check(t, cmp.Contains(c.apply(t).Stdout, "only repairs the way there"))
		c.SSH(t, "bastion", "true").OK(t)
	})
	step("recover through the bastion, by known_hosts", func(t *testing.T) {
		before := c.Outputs(t)
		known := c.Slipway(t, "output", "hostKeys").OK(t)
		assert.NilError(t, os.RemoveAll(c.Path(".slipway")))
		c.ownKnownHosts(t)
		c.run(t, "recover", "--yes").Expect(t, exitRefused)
		c.Write(t, harness.KnownHostsFile, known+"\n")
		c.run(t, "recover", "--yes").OK(t)
		c.ExpectSettled(t)
		assert.DeepEqual(t, c.Outputs(t).UID, before.UID)
	})
	step("destroy", c.destroy)
}

func (c *onCloud) swapKeys(t *testing.T) {
	c.Run(t, "ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", "second").OK(t)
	c.Write(t, "pinned", c.Slipway(t, "output", "hostKeys").OK(t)+"\n")
	logsIn := func(key string) bool {
		return c.Run(t, "ssh", "-F", "/dev/null", "-i", key, "-o", "IdentitiesOnly=yes", "-o", "BatchMode=yes", "-o", "UserKnownHostsFile=pinned",
			"slipway@"+c.Outputs(t).Bastion.Address, "true").Code == 0
	}
	assert.Assert(t, logsIn(harness.KeyFile) && !logsIn("second"))
	c.Edit(t, harness.File, harness.KeyFile+".pub", "second.pub")
	c.apply(t)
	assert.Assert(t, !logsIn(harness.KeyFile) && logsIn("second"))
}

func (c *onCloud) lockOut(t *testing.T) {
	c.Edit(t, harness.File, "0.0.0.0/0", "203.0.113.0/24")
	// The connections that it has opened outlast the rule.
	c.run(t, "apply", "--yes").OK(t)
	c.Edit(t, harness.File, "203.0.113.0/24", "0.0.0.0/0")
	assert.Check(t, cmp.Contains(c.apply(t).Stdout, "only repairs the way there"))
}

// ownKnownHosts wraps ssh, which finds its files by the password database and not by HOME.
func (c *onCloud) ownKnownHosts(t *testing.T) {
	ssh, err := exec.LookPath("ssh")
	assert.NilError(t, err)
	c.Write(t, "bin/ssh", "#!/bin/sh\nexec "+ssh+` -F /dev/null -o UserKnownHostsFile="$HOME/`+harness.KnownHostsFile+`" "$@"`+"\n")
	assert.NilError(t, os.Chmod(c.Path("bin/ssh"), 0o700))
	c.Env = append(c.Env, "PATH="+c.Path("bin")+":"+os.Getenv("PATH"))
}
