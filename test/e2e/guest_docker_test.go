//go:build e2e

package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/test/harness"
)

// laptop is a virtual machine with Docker, on which a user runs slipway itself.
type laptop struct{ *harness.Host }

// TestGuestQuickStart follows docs/quickstart.md under a real Docker, on cgroup v2.
func TestGuestQuickStart(t *testing.T) {
	runsIn(t, exhaustive, needGuests)
	f := harness.NewOpenFleet(t, harness.HostSpec{Name: "laptop", Disk: harness.EquippedDisk, Shared: laptopTools(t)})
	l := laptop{f.Hosts[0]}
	office := f.Resolver(t, 1, netip.MustParseAddr("10.1.1.1"))
	home := f.Resolver(t, 53, netip.MustParseAddr("10.2.2.2"))
	// The daemon has the settings of one behind a VPN, and one that slipway must overrule.
	l.Write(t, "/etc/docker/daemon.json", `{"mtu": 1400, "init": true}`)
	l.Sh(t, "systemctl enable --now docker")

	step := inOrder(t)
	step("create", l.create)
	step("an outside name", func(t *testing.T) { l.expectAnswer(t, "10.1.1.1") })
	step("on another network", func(t *testing.T) {
		office.Stop()
		l.Sh(t, `sed -i "s/^DNS=.*/DNS=$1/" /etc/systemd/network/10-card-0.network && networkctl reload`, home.Address)
		l.expectAnswer(t, "10.2.2.2")
	})
	step("after a restart of the machine", func(t *testing.T) {
		l.Sh(t, "docker restart demo-node-1")
		l.expectAnswer(t, "10.2.2.2")
		l.run(t, "slipway check "+slowTimeout).OK(t)
	})
	step("destroy", func(t *testing.T) {
		l.run(t, "slipway destroy --confirm demo").OK(t)
		assert.Equal(t, l.Sh(t, "docker ps --all --quiet; docker volume ls --quiet; docker network ls --quiet --filter type=custom"), "")
	})
}

// laptopTools returns a folder with the program, kubectl, and a bundle of the default version alone.
func laptopTools(t *testing.T) string {
	u := harness.NewUser(t)
	tools := u.Path("tools")
	u.Write(t, harness.File, "{apiVersion: slipway/v1, name: any, provider: {local: {}}}")
	u.Slipway(t, "bundle", "--out", filepath.Join(tools, "bundle")).OK(t)
	_, kubectl := harness.Bundled(t, kubernetes, "kubectl")
	u.Run(t, "install", kubectl, filepath.Join(tools, "kubectl")).OK(t)
	u.Run(t, "install", os.Getenv("SLIPWAY_BINARY"), filepath.Join(tools, "slipway")).OK(t)
	return tools
}

// run runs a line in the user's shell.
func (l laptop) run(t *testing.T, line string) harness.Result {
	return l.Exec(t, "sh", "-euc", `export HOME=/root PATH="$1:$PATH" SLIPWAY_BUNDLE="$1/bundle" && mkdir -p ~/demo && cd ~/demo && `+line, "sh", harness.SharedDir)
}

func (l laptop) create(t *testing.T) {
	l.run(t, "slipway init").OK(t)
	t.Log(l.run(t, "slipway apply --yes "+slowTimeout+" 2>&1").OK(t))
	l.run(t, "slipway kubeconfig --merge").OK(t)
	assert.Check(t, cmp.Regexp(`node-1 +Ready .* v`+kubernetes, l.run(t, "kubectl get nodes").OK(t)))
	l.run(t, "slipway check "+slowTimeout).OK(t)
	// Under emulation, a new API server may take longer over a request than slipway waits.
	harness.Eventually(t, "an empty plan", func() error { return l.run(t, "slipway plan --detailed-exitcode").Err() })
	assert.Check(t, cmp.Equal(l.Sh(t, "docker exec demo-node-1 cat /sys/class/net/eth0/mtu"), "1400"))

	image, _ := harness.Bundled(t, kubernetes, artifact.BusyboxImage)
	l.run(t, "kubectl run probe --image "+image.Image()+" -- sleep 99999").OK(t)
}

func (l laptop) expectAnswer(t *testing.T, address string) {
	harness.Eventually(t, "a pod to resolve "+harness.OutsideName, func() error {
		if result := l.run(t, "kubectl exec probe -- nslookup -type=a "+harness.OutsideName+"."); !strings.Contains(result.Stdout, address) {
			return fmt.Errorf("nslookup printed: %s", result.Output())
		}
		return nil
	})
}
