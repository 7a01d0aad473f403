//go:build e2e

package harness

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"slipway/internal/host"
)

//go:embed vm_first_boot.sh
var firstBootScript string

const guestsVariable = "SLIPWAY_GUESTS"

// SharedDir is where a virtual machine has its copy of HostSpec.Shared.
const SharedDir = "/srv/shared"

// Disk names one that scripts/guests builds.
type Disk string

// The disks. Both are Debian 13, with cgroup v2, AppArmor, udev, systemd-networkd and systemd-resolved.
const (
	DebianDisk Disk = "debian"
	// EquippedDisk also has Docker, ufw and firewalld, all turned off.
	EquippedDisk Disk = "equipped"
)

// virtualMachine is a QEMU guest. Beside its root disk it has one for etcd and one for swap.
type virtualMachine struct {
	disk Disk
	// dir holds its disks and its console's log.
	dir  string
	nics []nic
	// shared, if set, is a folder of this computer's, of which it gets a copy at SharedDir.
	shared string
	// cloudInit is set where cloud-init runs.
	cloudInit bool
	agent     *agent

	qemu  *exec.Cmd
	ended chan struct{}
}

// nic is a network interface, on one of Podman's bridges.
type nic struct {
	bridge  string
	address netip.Prefix
	// settings are further lines of its .network file, from within the [Network] section.
	settings string

	tap string
}

func (c nic) mac() net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0x00}, c.address.Addr().AsSlice()...)
}

// firstBoot is what a new guest is told about itself.
type firstBoot struct {
	name string
	// login is a user who accepts the key and may use sudo. Without one, cloud-init sets the guest up.
	login, key string
	// files are written before any service starts, by path.
	files map[string]string
}

// create makes the disks and the network interfaces, and turns the power on.
func (vm *virtualMachine) create(first firstBoot) error {
	vm.agent = &agent{socket: "agent-" + Unique()}
	vm.cloudInit = first.login == ""
	if err := os.MkdirAll(vm.dir, 0o700); err != nil {
		return err
	}
	err := errors.Join(vm.makeDisks(), vm.plugIn(), os.WriteFile(vm.path("first-boot"), vm.firstBootScript(first), 0o600))
	if err != nil {
		return err
	}
	return vm.start()
}

func (vm *virtualMachine) path(name string) string { return filepath.Join(vm.dir, name) }

func (vm *virtualMachine) built(extension string) string {
	return filepath.Join(os.Getenv(guestsVariable), string(vm.disk)+extension)
}

func (vm *virtualMachine) makeDisks() error {
	err := errors.Join(
		run("", "qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", vm.built(".img"), vm.path("root")),
		run("", "mke2fs", "-t", "ext4", vm.path("etcd"), "8G"),
		run("", "qemu-img", "create", vm.path("swap"), "512M"),
		run("", "mkswap", vm.path("swap")),
	)
	if vm.shared != "" {
		err = errors.Join(err, run("", "mke2fs", "-t", "ext4", "-d", vm.shared, vm.path("shared"), "20G"))
	}
	return err
}

func (vm *virtualMachine) plugIn() (err error) {
	for i := range vm.nics {
		c := &vm.nics[i]
		c.tap = "tap-" + Unique()
		err = errors.Join(err, run(fmt.Sprintf("tuntap add %s mode tap\nlink set %[1]s master %s up\n", c.tap, c.bridge), "ip", "-batch", "-"))
	}
	return err
}

func (vm *virtualMachine) firstBootScript(first firstBoot) []byte {
	var script bytes.Buffer
	call := func(argv ...string) { fmt.Fprintln(&script, host.Quote(argv)) }
	script.WriteString(firstBootScript)
	for path, content := range first.files {
		call("write", path, content)
	}
	for i, c := range vm.nics {
		call("write", fmt.Sprintf("/etc/systemd/network/10-card-%d.network", i),
			fmt.Sprintf("[Match]\nPermanentMACAddress=%s\n[Network]\nAddress=%s\n%s", c.mac(), c.address, c.settings))
	}
	if vm.shared != "" {
		call("share", "/dev/vdd", SharedDir)
	}
	call("finish", first.name, first.login, first.key)
	return script.Bytes()
}

// start turns the power on.
func (vm *virtualMachine) start() error {
	// mitigations=off spares the emulator much work, and guards nothing here.
	commandLine := "root=/dev/vda rw console=ttyS0 quiet mitigations=off"
	if !vm.cloudInit {
		commandLine += " cloud-init=disabled"
	}
	args := append(processor(vm.built(".kernel")),
		"-smp", "2", "-m", "6144", "-nodefaults", "-display", "none",
		"-kernel", vm.built(".kernel"), "-initrd", vm.built(".initrd"), "-append", commandLine,
		"-fw_cfg", "name=opt/io.systemd.credentials/first-boot,file="+option(vm.path("first-boot")),
		"-chardev", "file,id=console,append=on,path="+option(vm.path("console")), "-serial", "chardev:console",
		"-chardev", "socket,id=agent,server=on,wait=off,abstract=on,path="+vm.agent.socket,
		"-device", "virtio-serial", "-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0",
		"-device", "virtio-rng-pci",
	)
	// A power cut ends QEMU and not this computer, so what the guest has flushed need not reach a real disk.
	drive := func(path, format string) {
		args = append(args, "-drive", "if=virtio,cache=unsafe,format="+format+",file="+option(path))
	}
	drive(vm.path("root"), "qcow2")
	drive(vm.path("etcd"), "raw")
	drive(vm.path("swap"), "raw")
	if vm.shared != "" {
		drive(vm.path("shared"), "raw")
	}
	for _, c := range vm.nics {
		args = append(args,
			"-netdev", fmt.Sprintf("tap,id=%s,ifname=%[1]s,script=no,downscript=no", c.tap),
			"-device", fmt.Sprintf("virtio-net-pci,netdev=%s,mac=%s,romfile=", c.tap, c.mac()))
	}

	qemu, ended := exec.Command(qemuProgram(), args...), make(chan struct{})
	qemu.Stderr = os.Stderr
	// Ctrl-C is for the tests, which then clean up in order.
	qemu.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := qemu.Start(); err != nil {
		return err
	}
	go func() {
		_ = qemu.Wait() // It ends only by being killed.
		close(ended)
	}()
	vm.qemu, vm.ended = qemu, ended
	return nil
}

func qemuProgram() string { return filepath.Join(os.Getenv(guestsVariable), "qemu") }

// option escapes a value among QEMU's comma-separated options.
func option(value string) string { return strings.ReplaceAll(value, ",", ",,") }

// cutPower loses whatever the guest has not written to its disks.
func (vm *virtualMachine) cutPower() error {
	if vm.qemu == nil {
		return nil
	}
	// An error means that QEMU has ended by itself.
	err := vm.qemu.Process.Kill()
	<-vm.ended
	vm.qemu = nil
	return err
}

func (vm *virtualMachine) exec(t testing.TB, argv []string) Result {
	return vm.agent.exec(Context(t), argv)
}

func (vm *virtualMachine) hasConsole() error { return vm.agent.answers() }

func (vm *virtualMachine) remove() error {
	err := vm.cutPower()
	for _, c := range vm.nics {
		err = errors.Join(err, run("", "ip", "link", "delete", c.tap))
	}
	return errors.Join(err, os.RemoveAll(vm.dir))
}

var (
	probeKVM sync.Once
	kvmWorks bool
)

// processor returns QEMU's flags for KVM where that works, and for emulation elsewhere.
func processor(kernel string) []string {
	kvm := []string{"-accel", "kvm", "-cpu", "host"}
	probeKVM.Do(func() { kvmWorks = boots(kernel, kvm) })
	if kvmWorks {
		return kvm
	}
	// Every program here runs without AVX, which is slow to emulate.
	return []string{"-accel", "tcg,tb-size=1024", "-cpu", "Nehalem"}
}

// boots reports whether the kernel gets as far as looking for its root disk. Inside another virtual machine,
// /dev/kvm may open and yet run nothing.
func boots(kernel string, flags []string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	flags = append(flags, "-m", "512", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot")
	flags = append(flags, "-kernel", kernel, "-append", "console=ttyS0 quiet panic=-1")
	console, _ := exec.CommandContext(ctx, qemuProgram(), flags...).Output()
	return bytes.Contains(console, []byte("Unable to mount root"))
}
