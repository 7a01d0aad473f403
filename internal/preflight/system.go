package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro/base"
	"slipway/internal/hostinfo"
)

const (
	// These are RHEL 8's.
	oldestSystemd                        = 239
	oldestKernelMajor, oldestKernelMinor = 4, 18

	controlPlaneMemoryMiB = 1700

	// These are the inotify instances that a node is taken to need. An empty one holds 14, a control plane 13 more, and each pod 2.
	inotifyWhenIdle, inotifyWithWorkloads = 20, 60

	noticeableSkew = 30 * time.Second
	harmfulSkew    = 5 * time.Minute
)

func (e *examiner) system() {
	const supported = "Debian, Ubuntu, the RHEL family or Flatcar"
	facts := e.Facts
	if facts.Arch != "amd64" && facts.Arch != "arm64" {
		e.refuse(fmt.Sprintf("the architecture %s is not supported", facts.Arch), "use an amd64 or arm64 machine")
	}
	switch {
	case facts.NoSystemd:
		e.refuse("systemd is not running", "use a host that boots with systemd: "+supported)
	case e.Vitals.Systemd < oldestSystemd:
		e.refuse(fmt.Sprintf("systemd %d is older than %d", e.Vitals.Systemd, oldestSystemd), "upgrade the operating system")
	case facts.OS.Family == "":
		e.advise(fmt.Sprintf("slipway does not know the system %q", cmp.Or(facts.OS.ID, "without /etc/os-release")),
			"it is made for "+supported)
	}
	if memory := e.Vitals.MemoryKiB >> 10; e.Has(config.ControlPlane) && memory < controlPlaneMemoryMiB {
		e.advise(fmt.Sprintf("%d MiB of memory is little for a control plane", memory), "give it 2 GiB or more")
	}
}

func (e *examiner) clock() {
	// Only what the round trip cannot explain counts.
	skew := e.Facts.ClockAhead.Abs()
	direction := "ahead of"
	if e.Facts.ClockAhead < 0 {
		direction = "behind"
	}
	certain := skew - e.Facts.ClockDoubt
	if certain < noticeableSkew {
		return
	}
	note := e.advise
	if certain >= harmfulSkew && e.Vitals != nil {
		note = e.refuse
	}
	note(fmt.Sprintf("the clock is %s %s this computer's", skew.Round(10*time.Second), direction),
		"turn on time synchronization (timedatectl set-ntp true) on whichever is wrong")
}

func (e *examiner) kernel() {
	facts := e.Facts
	if !facts.KernelAtLeast(oldestKernelMajor, oldestKernelMinor) {
		e.refuse(fmt.Sprintf("Linux %d.%d is older than %d.%d", facts.KernelMajor, facts.KernelMinor, oldestKernelMajor,
			oldestKernelMinor), "upgrade the kernel")
	}
	missing := slices.DeleteFunc([]string{"cpu", "cpuset", "memory", "pids"}, func(name string) bool {
		return slices.Contains(e.Vitals.Controllers, name)
	})
	if len(missing) > 0 {
		remedy := "take any cgroup_disable off the kernel's command line, or on a Raspberry Pi add cgroup_enable=" +
			strings.Join(missing, " cgroup_enable=") + " to it; then reboot"
		if facts.Container {
			remedy = "have the container's host delegate them"
		}
		e.refuse("the kubelet needs cgroup controllers that are off: "+strings.Join(missing, ", "), remedy)
	}
	if facts.Container {
		// The rest is up to whoever owns the kernel.
		e.inotify()
		return
	}
	if facts.CgroupV1 {
		e.advise("cgroup v1 is in use, which Kubernetes is phasing out", "boot with systemd.unified_cgroup_hierarchy=1")
	}
	installsModules := slices.Contains(base.Packages(e.cluster, e.Node).Names, base.ExtraModules(facts))
	for _, module := range e.Vitals.MissingModules {
		unused := module == "vxlan" && e.cluster.Config.Network.CNI != config.CNIBuiltin
		comesWithPackage := module == "br_netfilter" && installsModules
		if !unused && !comesWithPackage {
			e.refuse("the kernel module "+module+" cannot be loaded",
				"install the running kernel's modules (linux-modules-extra or kernel-modules-extra), or reboot if the kernel was upgraded")
		}
	}
	if e.Vitals.Enforcing && !e.cluster.HasSELinuxPolicy {
		e.advise("SELinux will be permissive while the host is a node", "destroy makes it enforce again")
	}
}

// inotify checks a limit that containers share with their host and each other.
// On cgroup v2, containerd takes an instance for every container that it runs.
func (e *examiner) inotify() {
	limit, machines := e.Vitals.InotifyInstances, 1
	if e.cluster.Config.Provider.Local != nil {
		machines = len(e.cluster.PodNodes())
	}
	if e.Facts.CgroupV1 || limit == 0 || limit >= machines*inotifyWithWorkloads {
		return
	}
	note := e.advise
	if limit < machines*inotifyWhenIdle {
		note = e.refuse
	}
	note(fmt.Sprintf("the machines share a limit of %d inotify instances, and programs fail with \"too many open files\" beyond it", limit),
		"on the containers' host, run: sudo sysctl -w fs.inotify.max_user_instances=8192")
}

func (e *examiner) swap() {
	if len(e.Vitals.Swaps) == 0 {
		return
	}
	switch strict := base.Choices(e.cluster.Config).FailSwapOn; {
	case strict && e.Facts.Container:
		e.refuse("swap is on, and a container cannot turn it off", "remove failSwapOn from the kubelet's settings")
	case strict:
		e.advise("swap will be turned off whenever the kubelet starts", "remove failSwapOn from the kubelet's settings to keep it")
	case !e.Facts.Container:
		e.advise("swap is on and stays on", "set kubernetes.kubelet.failSwapOn: true to have slipway keep it off")
	}
}

func (e *examiner) packages() {
	names := base.Packages(e.cluster, e.Node).Names
	if family := e.Facts.OS.Family; len(names) > 0 && (!e.Vitals.Installer || family != hostinfo.Debian && family != hostinfo.RHEL) {
		e.refuse("slipway cannot install packages here, and needs "+strings.Join(names, ", "), "install them")
	}
}

func (e *examiner) active(unit string) bool { return slices.Contains(e.Vitals.Active, unit) }

// displaced reports the host's own services that the cluster takes over.
func (e *examiner) displaced() {
	if e.Has(config.Etcd) && e.active(base.EtcdUnit) {
		e.advise("the host's own etcd will be stopped", "its data stays, and destroy starts it again")
	}
	if e.RunsPods() && !e.cluster.EmbedsRuntime && e.active("docker.service") {
		problem := "Docker will run on slipway's containerd until destroy"
		if e.cluster.Config.Network.CNI != config.CNIBuiltin {
			problem += ", and its firewall rules may drop pod traffic"
		}
		e.advise(problem, "remove Docker if nothing needs it")
	}
}

func (e *examiner) managers() {
	if e.active("locksmithd.service") {
		e.advise("locksmithd reboots the host after an update without draining it", "run systemctl mask --now locksmithd there, and slipway reboot --if-required from time to time")
	}
	if e.cluster.DiscouragesFirewalld && e.Facts.Firewalld && !e.cluster.HasFirewall {
		e.advise("firewalld stays on, which the distribution's makers advise against",
			"slipway opens it to the cluster; if pod traffic fails all the same, disable it")
	}
	if e.active("nm-cloud-setup.service") && !e.cluster.DisablesCloudSetup {
		e.advise("nm-cloud-setup adds routing rules that can divert pod traffic", "disable nm-cloud-setup.service and its timer, and reboot")
	}
}
