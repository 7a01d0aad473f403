//go:build e2e

package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

// Host is one server of a fleet: a container or a virtual machine.
// Its methods go through Podman or QEMU, as a console would, and not through SSH.
type Host struct {
	Name, Address, Login string
	// Container is empty for a virtual machine.
	Container string

	fleet *Fleet
	vm    *virtualMachine
}

// Exec runs a program as root.
func (h *Host) Exec(t testing.TB, argv ...string) Result {
	t.Helper()
	return h.machine().exec(t, argv)
}

// Sh runs a script as root, with arguments. It must succeed, and its output is returned.
func (h *Host) Sh(t testing.TB, script string, args ...string) string {
	t.Helper()
	return h.Exec(t, append([]string{"sh", "-euc", script, "sh"}, args...)...).OK(t)
}

// Write writes a file that everyone may read.
func (h *Host) Write(t testing.TB, path, content string) {
	t.Helper()
	h.Sh(t, `mkdir -p "${1%/*}" && printf %s "$2" >"$1"`, path, content)
}

// HostKey is the public key of its sshd, as in ssh-ed25519 AAAA...
func (h *Host) HostKey(t testing.TB) string {
	t.Helper()
	return h.Sh(t, `cut -d ' ' -f 1,2 /etc/ssh/ssh_host_ed25519_key.pub`)
}

// InstallDebianPackages installs Debian's containerd and etcd, and starts them as a real installation does.
func (h *Host) InstallDebianPackages(t testing.TB) {
	t.Helper()
	h.Sh(t, `DEBIAN_FRONTEND=noninteractive dpkg --install /usr/share/debs/*.deb && systemctl start containerd etcd`)
}

// Stop cuts the power.
func (h *Host) Stop(t testing.TB) {
	t.Helper()
	assert.NilError(t, h.machine().cutPower())
}

// Start boots a stopped host, and returns once it accepts logins.
func (h *Host) Start(t testing.TB) {
	t.Helper()
	assert.NilError(t, h.machine().start())
	h.awaitBoot(t)
}

// Restart cuts the power and boots the host again.
func (h *Host) Restart(t testing.TB) {
	t.Helper()
	h.Stop(t)
	h.Start(t)
}

// Reboot shuts a virtual machine down in order, and returns once it accepts logins again.
func (h *Host) Reboot(t testing.TB) {
	t.Helper()
	assert.Assert(t, h.vm != nil, "%s is a container, which only stops", h.Name)
	h.Sh(t, "systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot")
	Eventually(t, "the shutdown of "+h.Name, func() error {
		if h.machine().hasConsole() == nil {
			return errors.New("it still answers")
		}
		return nil
	})
	h.awaitBoot(t)
}

func (h *Host) awaitBoot(t testing.TB) {
	t.Helper()
	Eventually(t, "the console of "+h.Name, h.machine().hasConsole)
	Eventually(t, "the boot of "+h.Name, func() error {
		result := h.Exec(t, "systemctl", "is-system-running", "--wait")
		if state := strings.TrimSpace(result.Stdout); state != "running" && state != "degraded" {
			return fmt.Errorf("systemd says: %s", result.Output())
		}
		return nil
	})
}

// seed writes what cloud-init reads in place of a metadata service, and returns the flags that mount it.
func (h *Host) seed(userData []byte, keys []string) (flags []string, _ error) {
	dir := h.fleet.Path(h.Container)
	metadata, err := instanceMetadata(h.Container, h.Name, keys)
	return []string{"--volume", dir + ":" + seedDir + ":ro"}, errors.Join(err, os.MkdirAll(dir, 0o700),
		os.WriteFile(dir+"/user-data", userData, 0o600), os.WriteFile(dir+"/meta-data", metadata, 0o600))
}

const seedDir = "/var/lib/cloud/seed/nocloud"

func instanceMetadata(id, name string, keys []string) ([]byte, error) {
	return json.Marshal(struct {
		ID   string   `json:"instance-id"`
		Name string   `json:"local-hostname"`
		Keys []string `json:"public-keys,omitempty"`
	}{id, name, keys})
}

// AwaitCloudInit waits for the user data to have run. The code is not 0 if that failed, and Stdout is what it printed.
func (h *Host) AwaitCloudInit(t testing.TB) Result {
	t.Helper()
	const outcome = "/run/cloud-init/result.json"
	Eventually(t, "cloud-init on "+h.Name, func() error { return h.Exec(t, "test", "-e", outcome).Err() })
	return h.Exec(t, "sh", "-c", "cat /var/log/cloud-init-output.log; cloud-init status --wait --long >&2")
}

// Supervise waits for the process, and meanwhile boots each of the hosts that shuts down, as its firmware would.
// It returns how often each did.
func (f *Fleet) Supervise(t testing.TB, p *Process, hosts ...*Host) (boots map[string]int) {
	t.Helper()
	boots = map[string]int{}
	for {
		for _, h := range hosts {
			if f.Podman(t, "container", "inspect", "--format", "{{.State.Status}}", h.Container)[0] == "exited" {
				h.Start(t)
				boots[h.Name]++
			}
		}
		select {
		case <-p.Done():
			return boots
		case <-time.After(time.Second):
		}
	}
}
