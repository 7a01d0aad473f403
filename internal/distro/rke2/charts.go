package rke2

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"slipway/internal/config"
	"slipway/internal/distro"
)

// values are a chart's, whose shape only that chart knows.
type values = map[string]any

// Charts implements distro.Distribution.
func (Distribution) Charts() distro.BundledCharts { return bundledCharts{} }

// bundledCharts are those that RKE2's helm-controller installs.
type bundledCharts struct{}

func (bundledCharts) List(cfg *config.Cluster, release string) (charts []distro.Chart) {
	network, metrics := "rke2-"+cfg.Network.CNI, "rke2-metrics-server"
	names := append(slices.Collect(maps.Keys(cfg.Kubernetes.Bundled)), metrics)
	if cfg.Network.CNI != config.CNINone {
		names = append(names, network)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		chart := distro.Chart{Name: name, Retries: retriesCharts(release)}
		switch {
		case cfg.Kubernetes.Bundled[name].Disabled:
			continue
		case name == network:
			chart.Preset, chart.Essential, chart.Values = cfg.Network.CNI, true, wiring(cfg)
		case name == metrics:
			chart.Preset = "metrics-server"
		}
		charts = append(charts, chart)
	}
	return charts
}

// retriesCharts reports whether the release's helm-controller has the failure policy retry.
func retriesCharts(release string) bool {
	// As a pre-release, the build counts in a comparison.
	version := "v" + strings.Replace(release, "+rke2r", "-", 1)
	first := map[string]string{"v1.33": "v1.33.13-2", "v1.34": "v1.34.10-1", "v1.35": "v1.35.7-1"}[semver.MajorMinor(version)]
	return semver.Compare(version, cmp.Or(first, "v1.36.3-1")) >= 0
}

// wiring keeps pod traffic off a cloud's public side, where the default route is. Cilium goes by the Node's address as it is.
func wiring(cfg *config.Cluster) values {
	cloud := cfg.Provider.Cloud()
	switch cni := cfg.Network.CNI; {
	case cni == "calico":
		// The chart's own way of finding the address must be taken out, since only one may be given.
		return values{"installation": values{"calicoNetwork": values{"nodeAddressAutodetectionV4": values{"firstFound": nil, "kubernetes": "NodeInternalIP"}}}}
	case cloud == nil || cni == "cilium":
		return nil
	}
	// RKE2 has installed the chart by now. Unlike its other ways to name an interface, this one restarts its pods.
	wired := values{"flannel": values{"args": []string{"--ip-masq", "--kube-subnet-mgr", "--iface-regex=" + addressPattern(cloud)}}}
	if cfg.Network.CNI == "canal" {
		// Canal does not detect it, and this fits every cloud.
		wired["calico"] = values{"vethuMTU": 1400}
	}
	return wired
}

// addressPattern matches the addresses that start as the private network's do. Interfaces' names differ from image to image.
func addressPattern(cloud *config.Cloud) string {
	whole := strings.Split(cloud.Network.Addr().String(), ".")[:max(1, cloud.Network.Bits()/8)]
	return "^" + regexp.QuoteMeta(strings.Join(whole, ".")+".")
}
