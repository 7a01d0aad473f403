//go:build e2e

package e2e

import (
	"regexp"
	"testing"

	"gotest.tools/v3/assert"
)

// TestLoginAdvice does on a real sshd and sudo what each refusal says, and demands that the host can then be used.
func TestLoginAdvice(t *testing.T) {
	runsIn(t, full)
	l := newLab(t)
	a := l.box("a", "cp /etc/sudoers /root/sudoers")
	l.observe(usual, a.entry()).apply()
	l.password = "unknown"
	for _, fault := range []string{
		"echo 'Defaults requiretty' >>/etc/sudoers.d/ops",
		"echo 'ops ALL=(ALL) NOPASSWD: /usr/bin/apt' >/etc/sudoers.d/ops; echo ops:unknown | chpasswd",
		"rm /etc/sudoers.d/ops",
	} {
		a.sh("cp /root/sudoers /etc/sudoers; " + fault)
		k := l.observe(usual, a.entry()).refused(0)
		trouble := k.Machines[k.Nodes[0].Name].Trouble.Error()
		line := regexp.MustCompile("add `(.+)` at the end of /etc/sudoers").FindStringSubmatch(trouble)
		assert.Assert(t, line != nil, trouble)
		a.sh(`printf '%s\n' "$1" >>/etc/sudoers`, line[1])
		l.observe(usual, a.entry()).usable("a")
		// A user who logs in with a key may have no password.
		assert.DeepEqual(t, l.asked, []string(nil))
	}

	a.sh("echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops; cp /root/sudoers /etc/sudoers")
	l.password = ""
	l.observe(usual, a.entry()).refused(0, "set provider.ssh.sudoPassword to {env: NAME}")
	t.Setenv("SUDO_SECRET", "unknown")
	l.observe(usual+", sudoPassword: {env: SUDO_SECRET}", a.entry()).usable("a")
}
