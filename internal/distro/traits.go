package distro

import (
	"time"

	"slipway/internal/artifact"
)

// Traits are the facts about a distribution that hold for every cluster.
// The zero value describes upstream's programs, each run as a service of its own.
type Traits struct {
	// Edition is set where the distribution has releases of its own, in place of upstream's.
	Edition *artifact.Edition
	// JoinPorts are those of a control plane, beside the API's, that new nodes dial.
	JoinPorts []int
	// RoleValue is that of the labels node-role.kubernetes.io/ROLE.
	RoleValue string
	// Annotations are what the distribution's own tools expect on every Node.
	Annotations map[string]string
	// DataDir is set where one folder holds the distribution's programs, its images and etcd's data.
	DataDir string
	// StartTimeout lengthens the waits for the cluster, where the images of its pod network and DNS take long to pull.
	StartTimeout time.Duration

	// These decide the order of a plan's steps, and what is refused.

	// KubeletOnEveryNode is set where a dedicated etcd host is a Kubernetes Node too.
	KubeletOnEveryNode bool
	// RegistersNodes is set where a machine makes its own Node when it starts, so slipway labels that only afterwards.
	// The machine may keep a password with the Node.
	RegistersNodes bool
	// UpgradesInOnePiece is set where an API server is upgraded with its node's kubelet, and so only during that node's drain.
	UpgradesInOnePiece bool
	// ProbesNeedCertificate is set where the API servers answer no anonymous request.
	ProbesNeedCertificate bool
	// AgentsUseServerPorts is set where a worker listens on ports that a control plane would use.
	AgentsUseServerPorts bool
	// ControllersFirst is set where, in a new cluster, the other API servers wait for the first controller manager.
	// kube-proxy's pods, and then DNS, wait for that one, and it starts sooner where nodes share processors.
	ControllersFirst bool

	// These decide how a host is checked and prepared.

	// DataDirMiB is the free space that DataDir needs for a node to start.
	DataDirMiB int64
	// ControlPlaneInUnits is set where etcd and the control plane run as systemd units, not pods, so the scheduler does not count what they use.
	ControlPlaneInUnits bool
	// HasSELinuxPolicy is set where SELinux can go on enforcing. Otherwise slipway makes it permissive.
	HasSELinuxPolicy bool
	// EmbedsRuntime is set where the distribution has a containerd of its own, which leaves the host's alone.
	EmbedsRuntime bool
	// FixedAPIPort is set where kubernetes.api.port cannot be changed.
	FixedAPIPort bool
	// DiscouragesFirewalld is set where the distribution's makers advise against running firewalld.
	DiscouragesFirewalld bool
	// DisablesCloudSetup is set where one of its services stops nm-cloud-setup, so the user need not.
	DisablesCloudSetup bool
}
