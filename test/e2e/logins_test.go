//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// TestLogins takes the ssh provider to real sshds that are set up in the ways that users' are.
func TestLogins(t *testing.T) {
	runsIn(t, quick)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *lab)
	}{
		{"locked key", lockedKey}, {"crowded agent", crowdedAgent}, {"user certificate", userCertificate},
		{"shells", oddShells}, {"sudo password", sudoPassword}, {"sudo refusals", sudoRefusals}, {"hardening", hardening},
		{"ssh_config", sshConfigRoutes}, {"busy bastion", busyBastion}, {"bastion as node", bastionAsNode}, {"restart", restartedHost},
		{"pins", pins}, {"observed again", observedAgain}, {"known_hosts", knownHosts}, {"host certificate", hostCertificate},
		{"moved hosts", movedHosts}, {"moved clones", movedClones},
		{"names", hostNames}, {"duplicates", duplicates}, {"NAT", sharedNAT}, {"command line", loginsOnTheCommandLine},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, newLab(t)) })
	}
}

func lockedKey(t *testing.T, l *lab) {
	hosts := []string{l.box("a", "").entry(), l.box("b", "").entry()}
	l.Write(t, "locked", l.Read(t, "key"))
	l.run("ssh-keygen", "-q", "-p", "-N", "open sesame", "-f", "locked")
	l.observe(usual, hosts...).apply()

	const locked = "user: ops, key: locked"
	l.observe(locked, hosts...).refused(0, l.Path("locked")+" is locked", "no terminal", "ssh-add")
	l.password = "wrong"
	l.observe(locked, hosts...).refused(1, l.Path("locked"), "passphrase is wrong")
	l.password = "open sesame"
	l.observe(locked, hosts...).usable("a", "b")
	assert.DeepEqual(t, l.asked, []string{"Passphrase for " + l.Path("locked") + ":"})

	l.password = ""
	l.Write(t, "passphrase", "\ufeffopen sesame\r\n")
	l.Write(t, "windows", "\ufeff"+strings.ReplaceAll(l.Read(t, "locked"), "\n", "\r\n"))
	l.observe("user: ops, key: windows, passphrase: {file: passphrase}", hosts...).usable("a", "b")
	l.observe("user: ops, key: key.pub", hosts...).refused(0, "key.pub is not a private key")
	l.observe("user: ops, key: absent", hosts...).refused(0, l.Path("absent"))
	l.observe("user: ops", hosts...).refused(0, "no key to log in")

	l.startAgent("key")
	for _, settings := range []string{locked, "user: ops, key: key.pub", "user: ops"} {
		l.observe(settings, hosts...).usable("a", "b")
		assert.Equal(t, len(l.asked), 0)
	}
}

func crowdedAgent(t *testing.T, l *lab) {
	a := l.box("a", "sshd 'MaxAuthTries 2' 'LogLevel VERBOSE'")
	var keys []string
	for n := range 7 {
		keys = append(keys, fmt.Sprint("other", n))
		l.keygen(keys[n])
	}
	l.startAgent(append(keys, "key")...)
	l.observe(usual, a.entry()).usable("a")
	l.Write(t, "ssh_config", "IdentityFile %d/key\n")
	l.observe("user: ops", a.entry()).usable("a")
	assert.Equal(t, a.logged("Failed publickey"), 0)

	l.Write(t, "ssh_config", "")
	l.observe("user: ops", a.entry()).refused(0, "ops@"+a.addr, "the login was rejected", "name a key")
}

func userCertificate(t *testing.T, l *lab) {
	a := l.box("a", "sshd 'TrustedUserCAKeys /root/.ssh/authorized_keys'")
	l.keygen("daily", "-t", "rsa")
	l.observe("user: ops, key: daily", a.entry()).refused(0, "the login was rejected")
	l.run("ssh-keygen", "-q", "-s", "key", "-I", "test", "-n", "ops", "daily.pub")
	l.observe("user: ops, key: daily", a.entry()).usable("a")
	l.startAgent("daily")
	l.run("rm", "daily", "daily-cert.pub")
	l.observe("user: ops, key: daily.pub", a.entry()).usable("a")
}

func oddShells(t *testing.T, l *lab) {
	a := l.box("a", `for home in /root /home/ops; do
			mkdir -p $home/.config/fish
			for rc in .bashrc .tcshrc .config/fish/config.fish; do echo 'printf "Welcome, no newline"' >$home/$rc; done
		done
		chown -R ops /home/ops; echo 'Authorised use only' >/etc/banner; sshd 'Banner /etc/banner'`)
	for _, shell := range []string{"/usr/bin/fish", "/usr/bin/tcsh", "/bin/bash", "/bin/dash"} {
		a.sh(`usermod --shell "$1" ops; usermod --shell "$1" root`, shell)
		for _, user := range []string{"ops", "root"} {
			k := l.observe("key: key, user: "+user, a.entry()).usable("a")
			assert.Equal(t, k.output("a", `printf '%s\n' 'a!b\c' "it's"`, ""), "a!b\\c\nit's\n", shell)
		}
	}
	a.sh("usermod --shell /usr/sbin/nologin ops")
	l.observe(usual, a.entry()).refused(0, "cannot run a command", "account is currently not available")
}

func sudoPassword(t *testing.T, l *lab) {
	const password = `it's $(a) \n pass`
	const oddity = `echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops; echo 'Defaults logfile=/var/log/sudo, lecture=always' >/etc/sudoers.d/log`
	a, b := l.box("a", oddity), l.box("b", oddity)
	for _, each := range []*box{a, b} {
		each.sh(`printf 'ops:%s\n' "$1" | chpasswd`, password)
	}
	l.observe(usual, a.entry(), b.entry()).refused(0, "sudo wants a password from ops", "provider.ssh.sudoPassword").refused(1)

	l.password = "CANARY"
	k := l.observe(usual, a.entry()).refused(0, "sudo rejected the password of ops")
	assert.Assert(t, !strings.Contains(k.Machines[a.addr].Trouble.Error(), "CANARY"))
	assert.Equal(t, a.sh("grep -c 'incorrect password' /var/log/sudo"), "1")

	l.password = password
	l.observe(usual, a.entry(), b.entry()).usable("a", "b").apply()
	l.observe(usual, a.entry(), b.entry()).usable("a", "b")
	assert.DeepEqual(t, l.asked, []string{"Password for sudo as ops:"})

	l.password = ""
	l.Write(t, "password", password+"\r\n")
	k = l.observe(usual+", sudoPassword: {file: password}", a.entry()).usable("a")
	// Once sudo stops asking, the password is left on the input, and still must not reach the command.
	a.sh(`echo 'ops ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ops`)
	k.usable("a")
	assert.Assert(t, !strings.Contains(a.sh("cat /var/log/sudo"), "$(a)"))
}

func sudoRefusals(_ *testing.T, l *lab) {
	a := l.box("a", "")
	for _, step := range [][2]string{
		{"echo 'Defaults requiretty' >>/etc/sudoers.d/ops", "!requiretty"},
		{"echo 'ops ALL=(ALL) NOPASSWD: /usr/bin/apt' >/etc/sudoers.d/ops; echo ops:secret | chpasswd", "sudo does not let ops"},
		{"rm /etc/sudoers.d/ops", "sudo does not let ops"},
		{"rm /usr/bin/sudo", "the host has no sudo"},
		{"chage --lastday 0 ops", "password has expired"},
	} {
		a.sh(step[0])
		l.password = "secret"
		l.observe(usual, a.entry()).refused(0, step[1])
	}
	l.observe(usual, a.entry("user: root")).usable("a")
}

func hardening(t *testing.T, l *lab) {
	a := l.box("a", `echo 'Defaults secure_path=/usr/sbin:/usr/bin, umask=0077, use_pty' >>/etc/sudoers.d/ops
		echo 'umask 027' >/home/ops/.bashrc; cp /usr/bin/echo /usr/local/bin/installed`)
	k := l.observe(usual, a.entry()).usable("a")
	assert.Equal(t, k.output("a", `installed found; touch /etc/new; stat -c %a /etc/new`, ""), "found\n644\n")

	// Every host's trouble comes in the one look.
	l.observe(usual, a.entry(),
		l.box("b", "sshd 'DisableForwarding yes'").entry(),
		l.box("c", "sed -i 's/^/restrict /' /home/ops/.ssh/authorized_keys").entry(),
		l.box("d", "sshd 'MaxSessions 1' 'ForceCommand echo Please log in as another'").entry(),
		l.box("e", "rm /usr/bin/ip /usr/sbin/ip").entry(),
		a.entry("port: 2299"),
	).refused(1, "does not allow TCP forwarding", "DisableForwarding").refused(2, "does not allow TCP forwarding").
		refused(3, "Please log in as another").refused(4, "iproute2").refused(5, "connection refused")
}
