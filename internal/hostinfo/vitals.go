package hostinfo

import "fmt"

// Vitals say whether a machine is fit to become a node. They cost more than Facts, and nothing is rendered from them.
type Vitals struct {
	Systemd   int
	MemoryKiB int64
	// InotifyInstances is the kernel's limit for each user.
	InotifyInstances int
	// Controllers are the cgroup controllers that are enabled.
	Controllers    []string
	Swaps          []string
	Resolvers      []string
	MissingModules []string
	// Enforcing is SELinux's mode.
	Enforcing bool
	// Installer is set where there is apt-get or dnf.
	Installer bool
	// Active lists those units in use that bear on Kubernetes.
	Active    []string
	Listening []Port
	Disks     []Disk
	// CNIConfigs are the files from which containerd would choose the pod network.
	CNIConfigs []string
	// Traces are files that some cluster has left, and CAs the certificates among them, as PEM.
	Traces, CAs []string
}

// Port is a TCP or UDP port.
type Port struct {
	Protocol string
	Number   int
}

func (p Port) String() string { return fmt.Sprintf("%d/%s", p.Number, p.Protocol) }

// Disk is the file system on which a folder is, or would be.
type Disk struct {
	Folder, Device, Type string
	Free, Size           int64
	ReadOnly, NoExec     bool
}
