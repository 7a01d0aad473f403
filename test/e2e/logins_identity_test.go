//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

func pins(t *testing.T, l *lab) {
	a := l.box("a", "")
	l.trusting = false
	l.observe(usual, a.entry()).refused(0, "is not known")
	l.observe(usual, a.entry("hostKey: "+l.Read(t, "key.pub"))).refused(0, "not the pinned")
	assert.Equal(t, a.logged("Accepted"), 0)

	k := l.observe(usual, a.entry("hostKey: "+a.hostKey("ed25519"))).usable("a")
	_, err := k.Plan(t.Context(), infra.Inputs{})
	assert.NilError(t, err)
	assert.Equal(t, len(l.record.Machines), 0)
	k.apply()
	assert.Equal(t, l.record.Machines["a"].HostKey, a.hostKey("ed25519"))
	assert.Equal(t, len(l.observe(usual, a.entry()).usable("a").apply()), 0)

	// Neither a willing user nor known_hosts overrides a pin.
	newKey := a.replaceHostKey()
	l.trusting = true
	l.Write(t, "known_hosts", a.addr+" "+newKey+"\n")
	l.observe(usual, a.entry()).refused(0, "not the pinned", "hostKey")
	changes := l.observe(usual, a.entry("hostKey: "+newKey)).usable("a").apply()
	assert.Assert(t, len(changes) == 1 && changes[0].Action == plan.Update, changes)
	l.observe(usual, a.entry()).usable("a")

	l.Write(t, "known_hosts", "@revoked * "+newKey+"\n")
	l.observe(usual, a.entry()).refused(0, "revoked")
	l.Write(t, "known_hosts", "")
	a.sh("systemd-id128 new >/etc/machine-id")
	l.observe(usual, a.entry()).refused(0, "was reinstalled")
}

// observedAgain has one provider observe from several records, as replace does.
func observedAgain(t *testing.T, l *lab) {
	a, b := l.box("a", ""), l.box("b", "")
	provider := l.open(usual, a.entry("name: one"))
	first := l.observeWith(provider, infra.Query{}).usable("one")
	first.apply()
	pinned := l.observeWith(provider, infra.Query{Record: l.record}).usable("one")
	l.observeWith(provider, infra.Query{}).usable("one")
	assert.Equal(t, a.logged("Accepted"), 1)
	assert.DeepEqual(t, l.asked, []string{a.addr})
	assert.Equal(t, pinned.Machines["one"].Successor.Pin.HostKey, a.hostKey("ed25519"))

	// A record with another pin does not get that connection, and takes nothing from those that have it.
	wrong := l.record.Machines["one"]
	wrong.HostKey = b.hostKey("ed25519")
	l.observeWith(provider, infra.Query{Record: infra.Record{Machines: map[string]infra.Identity{"one": wrong}}}).refused(0, "not the pinned")
	first.usable("one")
	assert.Equal(t, a.logged("Accepted"), 1)

	// The file gives the name to another host. Each observation keeps to the host that it took the name to mean.
	provider = l.open(usual, b.entry("name: one"))
	l.observeWith(provider, infra.Query{Record: l.record}).refused(0, "not the pinned")
	kept := l.observeWith(provider, infra.Query{Record: l.record, Keep: []string{"one"}}).usable("one")
	forgotten := l.observeWith(provider, infra.Query{}).usable("one")
	assert.Equal(t, kept.output("one", "hostname", ""), "a\n")
	assert.Equal(t, forgotten.output("one", "hostname", ""), "b\n")
	assert.Equal(t, kept.Machines["one"].Successor, infra.Successor{})
	assert.Equal(t, len(kept.apply()), 0)
	assert.DeepEqual(t, l.asked, []string{b.addr})
	assert.Equal(t, b.logged("Accepted"), 1)
}

func knownHosts(t *testing.T, l *lab) {
	a := l.box("a", "ssh-keygen -A >/dev/null; sshd 'Port 2222'")
	name, entry := "["+a.addr+"]:2222", a.entry("port: 2222")
	l.trusting = false
	for _, kind := range []string{"ed25519", "ecdsa", "rsa"} {
		l.Write(t, "known_hosts", name+" "+a.hostKey(kind)+"\n")
		l.run("ssh-keygen", "-H", "-f", "known_hosts")
		l.Write(t, "known_hosts", "\ufeff"+strings.ReplaceAll(l.Read(t, "known_hosts")+"a broken line\n", "\n", "\r\n"))
		before := l.Read(t, "known_hosts")
		l.record = infra.Record{}
		l.observe(usual, entry).usable("a").apply()
		l.observe(usual, entry).usable("a")
		assert.Equal(t, l.record.Machines["a"].HostKey, a.hostKey(kind))
		assert.Equal(t, l.Read(t, "known_hosts"), before)
	}
	l.record = infra.Record{}
	l.Write(t, "ssh_config", "HostKeyAlias other\n")
	l.observe(usual, entry).refused(0, "other is not known")
	l.Write(t, "known_hosts", "other "+a.hostKey("ed25519"))
	l.observe(usual, entry).usable("a")

	l.trusting = true
	l.Write(t, "known_hosts", "# old\nother "+l.Read(t, "key.pub"))
	l.observe(usual, entry).refused(0, l.Path("known_hosts")+":2", "ssh-keygen")
	l.Write(t, "known_hosts", "@revoked * "+a.hostKey("ed25519"))
	l.observe(usual, entry).refused(0, "revoked")
}

func hostCertificate(t *testing.T, l *lab) {
	a := l.box("a", "")
	l.keygen("ca")
	l.Write(t, "host.pub", a.hostKey("ed25519"))
	authority := "@cert-authority 10.201.* " + l.Read(t, "ca.pub")
	l.Write(t, "known_hosts", authority)
	l.trusting = false
	l.observe(usual, a.entry()).refused(0, "is not known")

	certify := func(flags ...string) {
		l.run(append(append([]string{"ssh-keygen", "-q", "-h", "-s", "ca", "-I", "test"}, flags...), "host.pub")...)
		a.sh(`echo "$1" >/etc/ssh/cert.pub`, l.Read(t, "host-cert.pub"))
	}
	certify("-n", "elsewhere")
	a.sh("echo HostCertificate /etc/ssh/cert.pub >/etc/ssh/sshd_config.d/cert.conf")
	a.restart()
	l.observe(usual, a.entry()).refused(0, "certificate", "not valid")
	certify("-n", a.addr, "-V", "-2d:-1d")
	l.observe(usual, a.entry()).refused(0, "expired")
	certify("-n", a.addr)
	l.Write(t, "known_hosts", authority+"@revoked * "+l.Read(t, "ca.pub"))
	l.observe(usual, a.entry()).refused(0, "revoked")
	l.Write(t, "known_hosts", authority)
	l.observe(usual, a.entry()).usable("a").apply()
	assert.Equal(t, l.record.Machines["a"].HostKey, a.hostKey("ed25519"))
}

func hostNames(t *testing.T, l *lab) {
	a, b := l.box("Web-1.Example.test", ""), l.box("b", "")
	named := b.entry("name: b.example.test", "user: root")
	l.observe(usual, a.entry(), named).usable("web-1.example.test", "b.example.test").apply()

	rename := func(name string) {
		l.run("nsenter", "--uts", "--target", l.Podman(t, "inspect", "--format", "{{.State.Pid}}", a.container)[0], "hostname", name)
	}
	rename("renamed")
	assert.Equal(t, len(l.observe(usual, a.entry(), b.entry("user: root")).usable("web-1.example.test", "b.example.test").apply()), 0)
	l.observe(usual, a.entry("name: renamed"), named).refused(0, "name cannot change", "name: web-1.example.test")

	// A host is recognised at a new address, and reached after it has left the file.
	a.addLink("eth1", back, labAddress(back, 99)+"/24")
	l.Write(t, "ssh_config", "Host moved\n HostName "+a.addr+"\n")
	k := l.observe(usual, "{address: moved}").usable("web-1.example.test")
	assert.Equal(t, k.Machines["b.example.test"].Status, infra.Running)
	assert.Equal(t, k.output("b.example.test", `echo "$(hostname) ${SUDO_USER-none}"`, ""), "b none\n")
	k.apply()
	assert.Equal(t, l.record.Machines["web-1.example.test"].Login.Address, "moved")
	k = l.observe(usual, "{address: moved, privateAddress: "+labAddress(back, 99)+"}").usable("web-1.example.test")
	assert.Equal(t, k.apply()[0].Detail, a.addr+" -> "+labAddress(back, 99))

	l.record = infra.Record{}
	rename("localhost.localdomain")
	l.observe(usual, a.entry(), b.entry("privateAddress: 10.9.9.9")).refused(0, "give the host a name").refused(1, "no interface has", b.addr)
}

func duplicates(t *testing.T, l *lab) {
	// Clones of one image, down to the machine ID.
	const clone = "echo 0123456789abcdef0123456789abcdef >/etc/machine-id"
	a, b := l.box("node", clone), l.box("node", clone)
	both := a.addr + " and " + b.addr + " are both called node"
	l.observe(usual, a.entry(), b.entry()).refused(0, both).refused(1, both)
	l.observe(usual, a.entry(), b.entry("name: other")).usable("node", "other")

	l.Write(t, "ssh_config", "Host alias\n HostName "+a.addr+"\n")
	l.observe(usual, a.entry(), "{address: alias, name: other}").refused(1, a.addr+" and alias are the same machine")

	// A newcomer does not take a node's name, wherever it stands in the file.
	l.observe(usual, a.entry()).apply()
	k := l.observe(usual, b.entry(), a.entry()).refused(0, "both called node")
	assert.Equal(t, k.Machines["node"].Address, a.addr)
	assert.Equal(t, k.Machines["node"].Status, infra.Running)
}

func sharedNAT(t *testing.T, l *lab) {
	var hosts []string
	var boxes []*box
	for _, name := range []string{"a", "b", "c"} {
		// As under Vagrant, each is reached at the address that they all have. Only its own ProxyCommand leads there.
		each := l.box(name, "", deep)
		each.addLink("nat0", back, "10.0.2.15/24")
		each.addLink("docker0", front, fmt.Sprintf("172.17.0.%d/16", each.place))
		boxes, hosts = append(boxes, each), append(hosts, "{address: "+each.container+"}")
	}
	l.Write(t, "ssh_config", "HostName 10.0.2.15\n"+
		"ProxyCommand podman exec -i %n bash -c 'exec 3<>/dev/tcp/%h/%p; cat <&3 & exec cat >&3'\n")
	k := l.observe(usual, hosts...).usable("a", "b", "c")
	for i, name := range []string{"a", "b", "c"} {
		assert.Equal(t, k.Machines[name].PrivateAddress, boxes[i].addr)
	}
	assert.Equal(t, l.observe(usual, hosts[0]).Machines["a"].PrivateAddress, boxes[0].addr)
	l.observe(usual, strings.Replace(hosts[0], "}", ", privateAddress: 10.0.2.15}", 1), hosts[1]).refused(0, "another host also has")
}

func loginsOnTheCommandLine(t *testing.T, l *lab) {
	a, b := l.box("a", ""), l.box("b", "rm /usr/bin/sudo")
	l.Write(t, "slipway.yaml", labFile(usual, []string{a.entry(), b.entry(), a.entry("port: 2299")}))
	l.Slipway(t, "validate").OK(t)
	l.Slipway(t, "render", "--out", "rendered").OK(t)
	assert.Assert(t, strings.Contains(l.Read(t, "rendered/"+a.addr+"/etc/systemd/system/etcd.service"), a.addr))
	assert.Equal(t, a.logged(labAddress(front, 1)), 0)

	l.Slipway(t, "apply", "--yes").Expect(t, exitRefused, a.addr+" is not known: ssh-ed25519 SHA256:", b.addr+" is not known", "--accept-new-host-keys")
	l.Slipway(t, "plan", "--accept-new-host-keys").Expect(t, exitRefused, "has no sudo", "connection refused")
	for _, name := range []string{"known_hosts", ".slipway/lab/state.age"} {
		_, err := os.Stat(l.Path(name))
		assert.ErrorIs(t, err, os.ErrNotExist)
	}
}
