package base

import (
	"crypto/sha256"
	"fmt"

	"slipway/internal/artifact"
	"slipway/internal/distro"
	"slipway/internal/haproxy"
	"slipway/internal/node"
)

const (
	balancerConfigPath = "/etc/slipway/haproxy.cfg"
	balancerHealth     = "127.0.0.1:16444"
)

// Balancer is HAProxy as a static pod, on the nodes of a cluster that has no other way to survive a control plane.
// The manifest is replaced and never removed, so that no kill leaves a node without it. Its health is served under
// the configuration's digest, which makes the kubelet replace the pod and tells the new pod from the old.
func Balancer(c *distro.Cluster, n *distro.Node) []node.Service {
	if c.Endpoint != distro.NodeBalancer {
		return nil
	}
	settings := haproxy.Config(distro.NodeBalancer, c.APIServers())
	digest := sha256.Sum256([]byte(settings + c.Versions.HAProxy))
	health := fmt.Sprintf("/%x", digest[:6])
	return []node.Service{{
		Name: distro.BalancerService, Title: "HAProxy " + c.Versions.HAProxy + " for the API",
		After: []string{distro.Kubelet}, Probe: "http://" + balancerHealth + health,
		Pulls: Pulls(c, n, artifact.HAProxyImage),
		Files: []node.File{
			node.Text(balancerConfigPath, fmt.Sprintf("%s%sfrontend health\n  mode http\n  bind %s\n  monitor-uri %s\n", Header, settings, balancerHealth, health)),
			node.Text(StaticPodDir+"/"+distro.BalancerService+".yaml", fmt.Sprintf(`%[1]sapiVersion: v1
kind: Pod
metadata:
  name: %[2]s
  namespace: kube-system
  annotations: {slipway/health: %[3]q}
spec:
  hostNetwork: true
  priority: 2000001000
  priorityClassName: system-node-critical
  terminationGracePeriodSeconds: 1
  containers:
    - name: haproxy
      image: %[4]q
      command: [haproxy, -db, -f, %[5]s]
      resources: {requests: {cpu: 10m, memory: 32Mi}}
      securityContext: {runAsUser: 99, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: config, mountPath: %[5]s, readOnly: true}]
  volumes: [{name: config, hostPath: {path: %[5]s, type: File}}]
`, Header, distro.BalancerService, health, c.Versions.Ref(artifact.HAProxyImage, "").Image(), balancerConfigPath)),
		},
	}}
}
