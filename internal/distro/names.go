package distro

// Kubernetes' components. Every distribution gives these names to the services, or parts of one, that run them.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Kubelet           = "kubelet"
	Proxy             = "kube-proxy"
)

// The other services that the planner knows by name. A node need not have them.
const (
	// RuntimeService is the container runtime.
	RuntimeService = "containerd"
	// ImagesService imports the bundle's images on a node that cannot pull them.
	ImagesService = "images"
	// NetworkService sets up the routes of the builtin pod network.
	NetworkService = "network"
	// BalancerService is the HAProxy that listens at NodeBalancer.
	BalancerService = "api-balancer"
)

// IsStandardService reports whether the name is one of those above. A Needs may hold such a name even where no node has that service.
func IsStandardService(name string) bool {
	switch name {
	case Etcd, APIServer, ControllerManager, Scheduler, Kubelet, Proxy, RuntimeService, ImagesService, NetworkService, BalancerService:
		return true
	}
	return false
}

// AccessManifest names the manifest whose role bindings let administrators and joining workers in.
const AccessManifest = "access"

// NodeBalancer is the Endpoint of a cluster whose nodes each balance across the control planes themselves.
const NodeBalancer = "127.0.0.1:16443"

// AdminGroup is bound to cluster-admin. Unlike system:masters, it can be revoked.
const AdminGroup = "slipway:cluster-admins"

// RolePrefix starts the labels that name a node's roles.
const RolePrefix = "node-role.kubernetes.io/"
