//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"gotest.tools/v3/assert"

	"slipway/internal/host"
	"slipway/test/harness"
)

func sshConfigRoutes(t *testing.T, l *lab) {
	outer := l.box("outer", "sshd 'Port 2222'", front, back)
	inner := l.box("inner", "", back, deep)
	a, b := l.box("a", "", deep), l.box("b", "sshd 'Port 2200'", back)
	l.Write(t, "known_hosts", "")
	common := fmt.Sprintf(`
Host door
  HostName %s
  Port 2222
Host middle
  HostName %s
Host alpha
  HostName %s
Host beta
  HostName %s
  Port 2200
Host *
  User ops
  IdentityFile %s
`, outer.addr, inner.addr, a.addr, b.addr, l.Path("key"))
	use := func(text string) { l.Write(t, "ssh_config", text+"\n"+common) }

	use("")
	l.observe("", "{address: alpha}").refused(0, a.addr, "unreachable")

	for _, routes := range []string{
		"Host alpha\n ProxyJump door,root@middle:22\nHost beta\n ProxyJump door",
		"Host alpha\n ProxyJump middle\nHost beta middle\n ProxyJump ssh://ops@door:2222",
	} {
		use(routes)
		k := l.observe("", "{address: alpha}", "{address: beta}").usable("a", "b")
		assert.Assert(t, k.Machines["a"].BehindBastion)
		assert.Equal(t, k.Machines["a"].Address, a.addr)
		k.apply()
	}
	assert.Equal(t, len(l.record.Bastions), 2)
	assert.Equal(t, outer.logged("Accepted publickey"), 2, "one login for each of two runs")

	// Where the file has no place for a hop's new key, known_hosts does.
	newKey := inner.replaceHostKey()
	l.observe("", "{address: alpha}").refused(0, "bastion middle", "not the pinned", "known_hosts")
	l.Write(t, "known_hosts", inner.addr+" "+newKey+"\n")
	assert.Equal(t, len(l.observe("", "{address: alpha}").usable("a").apply()), 1)

	proxy := fmt.Sprintf("Host beta\n ProxyCommand ssh -F %s -o UserKnownHostsFile=%s -o StrictHostKeyChecking=accept-new -o BatchMode=yes -W %%h:%%p ", l.Path("ssh_config"), l.Path("proxy_hosts"))
	use(proxy + "door")
	delete(l.record.Machines, "a")
	assert.Assert(t, l.observe("", "{address: beta}").usable("b").Machines["b"].BehindBastion)

	use(proxy + "nobody@door")
	l.observe("", "{address: beta}").refused(0, "the ProxyCommand failed", "Permission denied")
	assert.Equal(t, outer.logged("user nobody"), 1, "a rejected login is not repeated")

	l.record.Machines = nil
	for text, want := range map[string]string{
		proxy + "door\n ProxyUseFdpass yes":                          "ProxyUseFdpass",
		"Host beta door\n ProxyJump middle\nHost *\n ProxyJump door": "leads in a circle",
		"Host beta\n Bogus yes":                                      "bogus",
		"Host beta\n ProxyCommand /no/such/program":                  "/no/such/program",
		"Host beta\n ProxyCommand sleep 3600\n ConnectTimeout 1":     "no answer in 1s",
	} {
		use(text)
		l.observe("", "{address: beta}").refused(0, want)
	}
}

func busyBastion(t *testing.T, l *lab) {
	const limits = "sshd 'MaxStartups 2' 'MaxSessions 2'"
	door := l.box("door", limits+"; usermod --shell /usr/sbin/nologin ops; rm /usr/bin/sudo", front, back)
	var hosts, names []string
	for n := range 12 {
		names = append(names, fmt.Sprint("n", n))
		hosts = append(hosts, l.box(names[n], limits, back).entry())
	}
	k := l.observe(usual+", bastion: "+door.entry(), hosts...).usable(names...)
	var group errgroup.Group
	for n := range 48 {
		group.Go(func() error { return k.Conn(names[n%3]).Run(t.Context(), host.Command("sleep", "0.05")) })
	}
	assert.NilError(t, group.Wait())
	assert.Equal(t, door.logged("Accepted publickey"), 1)
	k.apply()

	_, err := k.Conn("n0").Dial(t.Context(), labAddress(back, 12)+":9")
	assert.ErrorIs(t, err, host.ErrClosedPort)
	_, err = k.Conn("n0").Dial(t.Context(), labAddress(deep, 12)+":22")
	assert.ErrorIs(t, err, host.ErrNoRoute)

	// A ProxyCommand makes a login of its own for each host, so here the bastion does turn some away.
	l.Write(t, "ssh_config", fmt.Sprintf("ConnectTimeout 120\nProxyCommand ssh -F none -i %s -o UserKnownHostsFile=%s -o StrictHostKeyChecking=accept-new -W %%h:%%p ops@%s\n",
		l.Path("key"), l.Path("proxy_hosts"), door.addr))
	l.observe(usual, hosts...).usable(names...)
	assert.Assert(t, door.logged("MaxStartups") > 0)

	l.Write(t, "ssh_config", "")
	l.observe(usual+", bastion: "+door.entry("user: nobody"), hosts...).refused(0, "bastion "+door.addr, "rejected").refused(11, "rejected")
	assert.Equal(t, door.logged("user nobody"), 1, "a rejected login is not repeated")
}

func bastionAsNode(t *testing.T, l *lab) {
	door, b := l.box("door", "sshd 'PermitOpen 127.0.0.1:* 10.202.0.11:22'", front, back), l.box("b", "", back)
	settings := usual + ", bastion: " + door.entry()
	k := l.observe(settings, door.entry(), b.entry()).usable("door", "b")
	assert.DeepEqual(t, l.asked, []string{door.addr, b.addr})
	assert.Assert(t, !k.Machines["door"].BehindBastion && k.Machines["b"].BehindBastion)
	assert.Equal(t, k.Machines["door"].PrivateAddress, labAddress(back, door.place))
	k.apply()

	newKey := door.replaceHostKey()
	l.observe(settings, door.entry(), b.entry()).refused(0, "not the pinned").refused(1, "bastion "+door.addr, "provider.ssh.bastion.hostKey")
	l.observe(usual+", bastion: "+door.entry("hostKey: "+newKey), door.entry(), b.entry()).usable("door", "b").apply()
	l.observe(settings, door.entry(), b.entry()).usable("door", "b")
}

// onOutput closes itself when a command first prints.
type onOutput chan struct{}

func (c onOutput) Write(p []byte) (int, error) {
	close(c)
	return len(p), nil
}

func restartedHost(t *testing.T, l *lab) {
	door, a := l.box("door", "", front, back), l.box("a", "", back)
	k := l.observe(usual+", bastion: "+door.entry(), a.entry()).usable("a")
	for _, restarted := range []*box{a, door} {
		running, ended := make(onOutput), make(chan error, 1)
		command := host.Script("endless", "echo started; exec sleep 3600")
		command.Stdout = running
		go func() { ended <- k.Conn("a").Run(harness.Context(t), command) }()
		<-running
		restarted.restart()
		assert.ErrorIs(t, <-ended, host.ErrBroken)
		harness.Eventually(t, "a new connection", func() error {
			out, err := host.Output(t.Context(), k.Conn("a"), host.Command("hostname"))
			assert.Assert(t, strings.TrimSpace(out) == "a" || errors.Is(err, host.ErrBroken), err)
			return err
		})
	}
}
