// Package kubeadm makes an ordinary kubeadm cluster. slipway places the PKI first and runs kubeadm's phases
// one by one, so every control plane starts at once and none needs a secret from another.
package kubeadm

import (
	"errors"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
)

const toolService = "kubeadm"

// Distribution implements distro.Distribution.
type Distribution struct{ base.Defaults }

// Artifacts implements distro.Distribution.
func (Distribution) Artifacts(*distro.Cluster) []string { return artifact.ComponentImages() }

// Traits implements distro.Distribution.
func (Distribution) Traits() distro.Traits {
	return distro.Traits{
		// Before 1.34, kubeadm looks here for a node's runtime.
		Annotations:      map[string]string{"kubeadm.alpha.kubernetes.io/cri-socket": base.RuntimeEndpoint},
		ControllersFirst: true,
	}
}

// stacked reports whether kubeadm manages the node's etcd. On a node that is no control plane it runs under systemd.
func stacked(n *distro.Node) bool { return n.Has(config.Etcd) && n.Has(config.ControlPlane) }

// Services implements distro.Distribution.
func (Distribution) Services(c *distro.Cluster, n *distro.Node) ([]node.Service, error) {
	var services []node.Service
	var tools []string
	if n.Has(config.Etcd) {
		tools = append(tools, "etcdctl")
		if !stacked(n) {
			services = append(services, base.Etcd(c, n))
		}
	}
	if !n.RunsPods() {
		return base.WithPoolFiles(c, n, slices.Concat(services, base.Tools(c, n, tools...), base.Snapshots(c, n)))
	}
	images := []string{artifact.ProxyImage}
	kubelet, kubeletErr := base.Kubelet(c, n)
	// kube-proxy's image has no shell, and its pod restarts after the kubelet does.
	script, command := base.SetAsideEmptyChains()
	kubelet.Files, kubelet.Commands = append(kubelet.Files, script), append(kubelet.Commands, command)
	// kube-proxy's version changes with the kubelet's.
	kubelet.Pulls = base.Pulls(c, n, artifact.ProxyImage)
	var own []node.Service
	var ownErr error
	if n.Has(config.ControlPlane) {
		images = append(images, artifact.APIServerImage, artifact.ControllerManagerImage, artifact.SchedulerImage)
		if stacked(n) {
			images = append(images, artifact.EtcdImage)
		}
		// This kubelet starts the API server, so it cannot wait for it.
		kubelet.Needs = nil
		own, ownErr = controlPlane(c, n)
		tools = append(tools, "kubectl")
	} else {
		tools = append(tools, "kubeadm")
	}
	runtime, err := base.Runtime(c, n, images...)
	if err := errors.Join(err, kubeletErr, ownErr); err != nil {
		return nil, err
	}
	// kube-proxy belongs to a DaemonSet, so slipway only watches it here.
	proxy := node.Service{Name: distro.Proxy, Title: "kube-proxy's pod", Watches: []string{distro.Proxy}}
	return base.WithPoolFiles(c, n, slices.Concat(services, runtime, []node.Service{kubelet, proxy}, base.Balancer(c, n), own, base.Tools(c, n, tools...), base.Snapshots(c, n)))
}

// Manifests implements distro.Distribution.
func (Distribution) Manifests(c *distro.Cluster) ([]distro.Manifest, error) {
	dns, dnsErr := base.CoreDNS(c)
	proxy, proxyErr := proxyManifest(c)
	// A pod that dials the API before Services work hangs until its connection times out.
	dns.After = proxy.Name
	return []distro.Manifest{base.Access(), proxy, dns}, errors.Join(dnsErr, proxyErr)
}
