// Package rke2 runs Rancher's RKE2 from its release tarball.
package rke2

import (
	"errors"
	"slices"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
)

const (
	dataDir   = "/var/lib/rancher/rke2"
	configDir = "/etc/rancher/rke2"
	// supervisorPort is where servers and agents join.
	supervisorPort = 9345
	// startTimeout allows for a first start, which pulls gigabytes of images.
	startTimeout = 15 * time.Minute
)

// Distribution implements distro.Distribution.
type Distribution struct{}

// Traits implements distro.Distribution.
func (Distribution) Traits() distro.Traits {
	return distro.Traits{
		Edition:      edition(),
		JoinPorts:    []int{supervisorPort},
		RoleValue:    "true",
		DataDir:      dataDir,
		StartTimeout: startTimeout,

		KubeletOnEveryNode:    true,
		RegistersNodes:        true,
		UpgradesInOnePiece:    true,
		ProbesNeedCertificate: true,
		AgentsUseServerPorts:  true,

		DataDirMiB:           4000,
		HasSELinuxPolicy:     true,
		EmbedsRuntime:        true,
		FixedAPIPort:         true,
		DiscouragesFirewalld: true,
		DisablesCloudSetup:   true,
	}
}

func isServer(n *distro.Node) bool { return n.Has(config.ControlPlane) || n.Has(config.Etcd) }

// bootstraps reports whether the node is the one that starts the cluster.
func bootstraps(n *distro.Node) bool { return n.Has(config.Etcd) && !n.Etcd.Joins }

// Services implements distro.Distribution.
func (Distribution) Services(c *distro.Cluster, n *distro.Node) ([]node.Service, error) {
	kernel, kernelErr := base.Host(c, n)
	joining, joiningErr := joinService(c, n)
	main, err := supervisor(c, n)
	if err := errors.Join(kernelErr, joiningErr, err); err != nil {
		return nil, err
	}
	before := slices.Concat(onRHEL(c, n), []node.Service{kernel, joining}, images(c, n))
	for _, s := range before {
		main.After = append(main.After, s.Name)
	}
	if holdsFirewalld(c, n) {
		// It needs no rules.
		n = new(*n)
		n.Facts.Firewalld = false
	}
	return base.WithPoolFiles(c, n, append(before, main))
}

// Manifests implements distro.Distribution.
func (Distribution) Manifests(c *distro.Cluster) ([]distro.Manifest, error) {
	manifests := []distro.Manifest{base.AccessWith(base.NameCheck())}
	if c.Config.Kubernetes.Bundled["rke2-coredns"].Disabled {
		return manifests, nil
	}
	return append(manifests, distro.Manifest{
		Name: "coredns", Title: "RKE2's CoreDNS", Watched: true,
		YAML: []byte("{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: kube-system, name: rke2-coredns-rke2-coredns}}"),
	}), nil
}
