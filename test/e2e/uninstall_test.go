//go:build e2e

package e2e

import (
	"log/slog"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
	"slipway/internal/infra"
	"slipway/internal/infra/static"
	"slipway/internal/node"
	"slipway/test/harness"
)

// While slipway's apt-get runs, someone else installs a package.
const installMeanwhile = `
mkdir -p /root/theirs/DEBIAN
printf 'Package: theirs\nVersion: 1\nArchitecture: all\nMaintainer: them\nDescription: theirs\n' >/root/theirs/DEBIAN/control
dpkg-deb --build /root/theirs /root/theirs.deb
echo 'APT::Update::Pre-Invoke {"dpkg --install /root/theirs.deb";};' >/etc/apt/apt.conf.d/theirs`

// No Kubernetes runs here: the records alone say what is slipway's.
func TestUninstallLeavesWhatIsTheHosts(t *testing.T) {
	runsIn(t, quick)
	const unit, unitPath = "backup.service", "/etc/systemd/system/backup.service"
	const theirs = "[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
	f := harness.NewFleet(t, harness.HostSpec{Name: "a", OS: harness.Debian12})
	h, ctx := f.Hosts[0], harness.Context(t)
	h.Sh(t, removeIptables)
	h.Sh(t, installMeanwhile)
	h.Write(t, unitPath, theirs)
	h.Sh(t, "systemctl enable --now "+unit)

	c := f.Cluster(t, f.Provider()+"pools: [{name: a, roles: [control-plane, etcd], hosts: "+harness.List(h)+"}]\n")
	t.Setenv("HOME", c.Home)
	t.Setenv("SSH_AUTH_SOCK", "")
	cfg, err := config.Parse([]byte(c.Read(t, harness.File)), config.Source{Name: harness.File, Dir: c.Home})
	assert.NilError(t, err)
	user := &lab{trusting: true}
	provider := static.New(infra.Cluster{Config: cfg, Now: time.Now, Store: labStore{user}, Log: slog.New(slog.DiscardHandler), User: user})
	defer provider.Close()
	hosts, err := provider.Observe(ctx, infra.Query{})
	assert.NilError(t, err)
	assert.NilError(t, hosts.Layout().Machines["a"].Trouble)
	conn := hosts.Conn("a")

	assert.NilError(t, node.Claim{UID: "ours"}.Acquire(ctx, conn))
	assert.NilError(t, node.Packages{Names: []string{"iptables"}}.Install(ctx, conn))
	assert.Equal(t, h.Sh(t, "grep ^package /var/lib/slipway/added"), "package iptables\npackage iptables", "once in advance, and once from apt's words")
	assert.ErrorContains(t, node.Packages{Names: []string{"absent"}}.Install(ctx, conn), "Unable to locate package absent")
	services := []node.Service{
		{Name: "files", Files: []node.File{node.Text(unitPath, "# the pool's\n"+theirs)}},
		{Name: "host", Files: []node.File{node.Text("/etc/slipway/ours", "")}},
	}
	seen, err := node.Observe(ctx, conn, services)
	assert.NilError(t, err)
	for _, d := range node.Compare(services, seen, nil) {
		assert.NilError(t, node.Installer{Conn: conn}.Install(ctx, d, func() error { return nil }))
	}
	h.Write(t, "/opt/libexec/kubernetes/plugin", "")
	h.Write(t, "/opt/libexec/theirs", "")
	h.Write(t, "/etc/kubernetes/audit.log", "")
	h.Write(t, "/etc/kubernetes/manifests/theirs.yaml", "")
	h.Write(t, "/etc/kubernetes/manifests/host.yaml", "")

	assert.NilError(t, node.Uninstall(ctx, conn, "ours"))
	assert.Equal(t, h.Sh(t, "ls /opt/libexec"), "theirs")
	assert.Equal(t, h.Sh(t, "cd /etc/kubernetes && echo * */*"), "audit.log manifests manifests/theirs.yaml")
	assert.Equal(t, h.Sh(t, "dpkg-query -W -f '${Package}' theirs iptables 2>/dev/null || :"), "theirs")
	assert.Equal(t, h.Sh(t, `cat "$1"`, unitPath)+"\n", theirs)
	assert.Equal(t, h.Sh(t, "systemctl is-enabled "+unit+"; systemctl is-active "+unit), "enabled\nactive")
}
