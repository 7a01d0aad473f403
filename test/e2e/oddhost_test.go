//go:build e2e

package e2e

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/test/harness"
)

// The host runs Debian's containerd, with the other cgroup driver and something of its own in it, and Debian's etcd.
const furnish = `
containerd config default | sed 's/SystemdCgroup = true/SystemdCgroup = false/' >/etc/containerd/config.toml
systemctl restart containerd
ctr namespaces create theirs
curl -fsS http://127.0.0.1:2379/v3/kv/put -d '{"key": "a2VwdA==", "value": "eWVz"}'
mkdir -p /usr/lib/systemd/system/kubelet.service.d /opt/cni/bin
printf '[Service]\nExecStart=\nExecStart=/usr/bin/false\n' >/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf
echo theirs | tee /opt/cni/bin/loopback /opt/cni/bin/theirs
nft add table inet theirs`

// The swap is only a claim in a file, since a container shares the real one with this computer.
const harden = `
echo 'Defaults secure_path=/usr/sbin:/usr/bin, umask=0077, umask_override' >/etc/sudoers.d/tight
sed -i '1i umask 027' /home/ops/.bashrc
echo '/no-such-swapfile none swap sw,nofail 0 0' >>/etc/fstab
printf 'Filename Type Size Used Priority\n/no-such-swapfile file 1048572 0 -2\n' >/etc/swaps
printf '[Unit]\nBefore=kubelet.service\n[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=mount --bind /etc/swaps /proc/swaps\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/swaps.service
systemctl enable --now swaps.service`

// iptables moves out of the system and into its only package source.
const removeIptables = `
mkdir -p /tmp/deb/DEBIAN /srv/debs && cd /srv/debs
dpkg -L iptables | sed 1d | tar -c --no-recursion --ignore-failed-read -T - 2>/dev/null | tar -x -C /tmp/deb
dpkg -s iptables | sed '/^Status:/d' >/tmp/deb/DEBIAN/control
for script in postinst prerm; do cp /var/lib/dpkg/info/iptables.$script /tmp/deb/DEBIAN/$script; done
dpkg-deb -Znone --build /tmp/deb iptables.deb
{ dpkg-deb -f iptables.deb; echo "Filename: ./iptables.deb"; echo "Size: $(stat -c %s iptables.deb)"; echo "SHA256: $(sha256sum <iptables.deb | cut -c1-64)"; } >Packages
rm -rf /tmp/deb /etc/apt/sources.list.d/*
echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
dpkg --purge iptables`

func TestOddHosts(t *testing.T) {
	runsIn(t, exhaustive)
	f := harness.NewFleet(t, harness.HostSpec{Name: "used"}, harness.HostSpec{Name: "tight", OS: harness.Debian12})
	used, tight := f.Hosts[0], f.Hosts[1]
	used.InstallDebianPackages(t)
	used.Sh(t, furnish)
	tight.Sh(t, harden)
	tight.Sh(t, removeIptables)
	file := f.Provider() + fmt.Sprintf("pools:\n- {name: cp, roles: [control-plane, etcd, worker], hosts: %s}\n- {name: work, roles: [worker], hosts: %s}\n",
		harness.List(used), harness.List(tight))
	c := f.Cluster(t, file)
	step := func(name string, test func(*testing.T)) {
		if !t.Run(name, test) {
			t.FailNow()
		}
	}

	step("preflight reports everything and changes nothing", func(t *testing.T) { testPreflight(t, c, f) })
	step("clock skew", func(t *testing.T) { testClockSkew(t, c) })

	before := []harness.Snapshot{used.Snapshot(t), tight.Snapshot(t)}
	expectGivenBack := func(t *testing.T) {
		logsAndPackages := []string{"/var/log/apt", "/var/log/dpkg.log", "/var/log/alternatives.log", "/var/lib/apt/", "/var/lib/dpkg/", "/etc/ld.so.cache", "/srv/canary"}
		used.ExpectUnchanged(t, before[0], "/var/lib/etcd/default/", "/var/lib/containerd/io.containerd.")
		// The host's containerd keeps its databases and folders, but nothing of the images.
		assert.Equal(t, used.Sh(t, "find /var/lib/containerd -type f ! -name '*.db' ! -name uuid"), "")
		tight.ExpectUnchanged(t, before[1], logsAndPackages...)
		used.Sh(t, `curl -fsS --retry 20 --retry-all-errors http://127.0.0.1:2379/v3/kv/range -d '{"key": "a2VwdA=="}' | grep -q eWVz`)
		assert.Equal(t, used.Sh(t, "ctr namespaces list --quiet"), "theirs")
	}

	step("an override of the cgroup driver is caught", func(t *testing.T) {
		const override = "/etc/systemd/system/containerd.service.d/theirs.conf"
		used.Write(t, override, "[Service]\nExecStart=\nExecStart=/usr/local/bin/containerd --config /run/theirs.toml\n")
		used.Sh(t, "cp /etc/containerd/config.toml /run/theirs.toml")
		c.Slipway(t, "apply", "--yes").Expect(t, exitFailed, "containerd runs with SystemdCgroup = false")
		used.Sh(t, `rm -r "${1%/*}"`, override)
	})
	step("apply", func(t *testing.T) {
		c.Apply(t)
		assert.DeepEqual(t, c.Check(t), allChecks)
		assert.Equal(t, tight.Sh(t, "stat -c %a /etc/slipway /etc/cni/net.d/10-slipway.conflist /usr/local/bin/kubelet"), "755\n644\n755")
		tight.Sh(t, "command -v iptables")
	})
	step("another cluster cannot take the hosts", func(t *testing.T) {
		c.Slipway(t, "apply", "--yes", "--workspace", "other").Expect(t, exitRefused, "used, tight: the host belongs to another slipway cluster")
	})
	step("a lost marker and a retired service", func(t *testing.T) {
		tight.Write(t, "/etc/systemd/system/old.service", "[Service]\nExecStart=sleep infinity\n")
		tight.Write(t, "/var/lib/slipway/services/old.paths", "/etc/systemd/system/old.service\n/usr/local/bin/kubelet\n")
		tight.Sh(t, "systemctl start old.service && rm /var/lib/slipway/cluster")
		c.Apply(t)
		tight.Sh(t, "! systemctl is-active old.service && test ! -e /etc/systemd/system/old.service && test -s /var/lib/slipway/cluster")
	})
	step("swap after a reboot", func(t *testing.T) {
		tight.Restart(t)
		harness.Eventually(t, "the kubelet", func() error { return tight.Exec(t, "curl", "-fsS", "http://127.0.0.1:10248/healthz").Err() })
		tight.Sh(t, "grep -q no-such-swapfile /proc/$(systemctl show -P MainPID kubelet)/root/proc/swaps")
		c.ExpectSettled(t)
	})
	step("destroy stops at a busy mount", func(t *testing.T) {
		tight.Write(t, "/srv/canary/data", "precious")
		tight.Sh(t, `mkdir -p "$1" && mount --bind /srv/canary "$1" && systemd-run --unit busy --service-type exec --working-directory "$1" sleep infinity`,
			"/var/lib/kubelet/pods/a pod/volumes/data")
		c.Slipway(t, "destroy", "--confirm", c.Name).Expect(t, exitFailed, "cannot unmount /var/lib/kubelet/pods/a pod/volumes/data")
		tight.Sh(t, "test -s /srv/canary/data && systemctl stop busy")
	})
	step("destroy gives the hosts back", func(t *testing.T) {
		c.Slipway(t, "destroy", "--confirm", c.Name).Expect(t, 0)
		assert.Equal(t, tight.Sh(t, "cat /srv/canary/data"), "precious")
		expectGivenBack(t)
	})
	step("the hosts serve again", func(t *testing.T) {
		c.Edit(t, harness.File, "pools:", "kubernetes: {distribution: kubeadm}\npools:")
		c.Apply(t)
		used.Sh(t, "! systemctl is-active etcd")
	})
	step("an unreachable host is not done", func(t *testing.T) {
		tight.Stop(t)
		c.Slipway(t, "destroy", "--confirm", c.Name).Expect(t, exitFailed, "the host still holds the cluster's keys")
		used.Sh(t, "test ! -e /var/lib/slipway")
		tight.Start(t)
		harness.Eventually(t, "the kubelet", func() error { return tight.Exec(t, "systemctl", "is-active", "kubelet").Err() })
	})
	step("a destroy that is killed, and then a power cut", func(t *testing.T) {
		// This holds the uninstall half way.
		tight.Sh(t, `printf '#!/bin/sh\n: >/run/held; exec sleep infinity\n' >/usr/local/sbin/nft && chmod +x /usr/local/sbin/nft`)
		run := c.Begin(t, "destroy", "--confirm", c.Name)
		harness.Eventually(t, "the uninstall", func() error { return tight.Exec(t, "test", "-e", "/run/held").Err() })
		run.Kill(t)
		tight.Restart(t)
		tight.Sh(t, "rm /usr/local/sbin/nft && ! systemctl is-active kubelet")
		c.Slipway(t, "destroy", "--confirm", c.Name).Expect(t, 0)
		expectGivenBack(t)
	})
}

func testPreflight(t *testing.T, c *harness.Cluster, f *harness.Fleet) {
	used, tight := f.Hosts[0], f.Hosts[1]
	used.Sh(t, `systemd-run --unit squatter --service-type exec python3 -m http.server 6443
		curl -so /dev/null --retry 20 --retry-all-errors http://127.0.0.1:6443/
		mount -t tmpfs -o size=10m,noexec none /opt/cni/bin`)
	tight.Sh(t, `nft add table inet wall && nft add chain inet wall in '{ type filter hook input priority 0; }' && nft add rule inet wall in tcp dport 10250 ip saddr "$1" drop`, used.Address)
	original := c.Read(t, harness.File)
	wide, _ := f.Subnet.Addr().Prefix(16)
	c.Write(t, harness.File, original+fmt.Sprintf("- {name: gone, roles: [worker], hosts: [{address: %s, port: 1}]}\nnetwork: {pods: %s}\n", tight.Address, wide))
	before := []harness.Snapshot{used.Snapshot(t), tight.Snapshot(t)}

	c.Slipway(t, "apply", "--yes").Expect(t, exitRefused,
		fmt.Sprintf("used, tight: network.pods (%s) overlaps the route to %s", wide, f.Subnet),
		"used: port 6443/tcp is in use",
		"used: /opt/cni/bin is mounted noexec",
		"used: the disk of /opt/cni/bin has 10 MiB free",
		"used: cannot reach tight at "+tight.Address+":10250",
		tight.Address+"-1: ",
		"warning: used: the host's own etcd will be stopped")
	used.ExpectUnchanged(t, before[0], "/var/lib/etcd/default/")
	tight.ExpectUnchanged(t, before[1])

	c.Write(t, harness.File, original)
	used.Sh(t, "systemctl stop squatter && umount /opt/cni/bin")
	tight.Sh(t, "nft delete table inet wall && mkdir -p /var/lib/rancher/k3s/agent")
	c.Slipway(t, "plan").Expect(t, exitRefused, "tight: the host holds k3s")
	tight.Sh(t, "rm -r /var/lib/rancher")
}

// testClockSkew plans in this process, where the clock can be replaced.
func testClockSkew(t *testing.T, c *harness.Cluster) {
	for _, setting := range c.Env {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	t.Setenv("SSH_AUTH_SOCK", "")
	cfg, err := config.Parse([]byte(c.Read(t, harness.File)), config.Source{Name: harness.File, Dir: c.Home})
	assert.NilError(t, err)
	fast, err := cluster.Open(t.Context(), cfg, cluster.Options{
		UsesArtifacts: true, Bundle: os.Getenv("SLIPWAY_BUNDLE"), Log: slog.New(slog.DiscardHandler),
		Now: func() time.Time { return time.Now().Add(10 * time.Minute) },
	})
	assert.NilError(t, err)
	defer fast.Close()
	_, err = fast.Plan(t.Context())
	assert.Equal(t, fail.KindOf(err), fail.Refused)
	assert.ErrorContains(t, err, "the clock is 10m0s behind this computer's")
}
