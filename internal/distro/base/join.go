package base

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
	"slipway/internal/pki"
)

// JoinGroup is the group of a join token.
const JoinGroup = "system:bootstrappers:slipway"

const joinDir = "/var/lib/slipway/join"

// Expand ends a Daemon's command with fixed text, in which systemd fills in what only the machine knows:
// ${NAME}, ${ADDRESS} and ${RESOLVER}.
func Expand(daemon []string, text string) []string {
	if text == "" {
		return daemon
	}
	daemon[1] += text
	return append(daemon, "EnvironmentFile="+joinDir+"/node.env")
}

// NameCheck lets a token's holder ask whether a name is free.
func NameCheck() string {
	return `---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:get-nodes"}
rules: [{apiGroups: [""], resources: [nodes], verbs: [get]}]
` + Binding("slipway:get-nodes", "slipway:get-nodes", "Group", JoinGroup)
}

// certificateAccess lets them get a kubelet's certificate.
func certificateAccess() string {
	const approved = "system:certificates.k8s.io:certificatesigningrequests:"
	return Binding("slipway:request-node-certificate", "system:node-bootstrapper", "Group", JoinGroup) +
		Binding("slipway:get-node-certificate", approved+"nodeclient", "Group", JoinGroup) +
		Binding("slipway:renew-node-certificate", approved+"selfnodeclient", "Group", "system:nodes")
}

// Newcomer returns what any worker runs from its first boot until it is adopted.
func Newcomer(c *distro.Cluster, n *distro.Node) ([]node.Service, error) {
	host, hostErr := Host(c, n)
	kubelet, err := newcomerKubelet(c, n)
	return append([]node.Service{host, Containerd(c, n), kubelet}, Balancer(c, n)...), errors.Join(hostErr, err)
}

// newcomerKubelet trades the token for a certificate, and registers its own Node.
func newcomerKubelet(c *distro.Cluster, n *distro.Node) (node.Service, error) {
	flags := config.Args{"bootstrap-kubeconfig": joinDir + "/bootstrap.conf", "rotate-certificates": "true"}
	all := slices.Clone(n.Pool.Taints)
	if c.Config.Network.CNI == config.CNIBuiltin {
		all = append(all, distro.Unadopted())
	}
	labels, taints := SelfRegistration(n.Pool.Labels, all)
	for name, values := range map[string][]string{"node-labels": labels, "register-with-taints": taints} {
		if len(values) > 0 {
			flags[name] = strings.Join(values, ",")
		}
	}
	s, err := kubeletService(c, n, Identity{}, flags, " --hostname-override=${NAME} --node-ip=${ADDRESS} --resolv-conf=${RESOLVER}")
	s.Files = append(s.Files, CA(c, pki.ClusterCA))
	return s, err
}

// SelfRegistration words labels and taints as a kubelet's flags do.
func SelfRegistration(all map[string]string, given []config.Taint) (labels, taints []string) {
	for _, key := range slices.Sorted(maps.Keys(all)) {
		// A kubelet that is given one of Kubernetes' own labels refuses to start. slipway sets those through the API.
		if domain, _, _ := strings.Cut(key, "/"); !strings.HasSuffix(domain, "kubernetes.io") && !strings.HasSuffix(domain, "k8s.io") {
			labels = append(labels, key+"="+all[key])
		}
	}
	for _, t := range given {
		taints = append(taints, fmt.Sprintf("%s=%s:%s", t.Key, t.Value, t.Effect))
	}
	return labels, taints
}
