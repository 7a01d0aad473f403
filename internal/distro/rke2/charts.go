package rke2

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
)

// values are a chart's, whose shape only that chart knows.
type values = map[string]any

// Charts implements distro.Supervisor.
func (Distribution) Charts(cfg *config.Cluster) (charts []distro.Chart) {
	network, metrics := "rke2-"+cfg.Network.CNI, "rke2-metrics-server"
	names := append(slices.Collect(maps.Keys(cfg.Kubernetes.Bundled)), metrics)
	if cfg.Network.CNI != config.CNINone {
		names = append(names, network)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		chart := distro.Chart{Name: name, Tune: func(values string) []byte { return chartConfig(name, values) }}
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

func chartConfig(name, values string) []byte {
	// A string always encodes.
	content, _ := json.Marshal(values)
	return fmt.Appendf(nil, "{apiVersion: helm.cattle.io/v1, kind: HelmChartConfig, metadata: {namespace: kube-system, name: %s}, spec: {valuesContent: %s}}", name, content)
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
