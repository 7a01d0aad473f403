package hetzner

import (
	"cmp"

	"slipway/internal/cloudchart"
)

const chartRepo = "https://charts.hetzner.cloud"

// ProviderID returns what Hetzner's cloud controller knows a server by.
func ProviderID(id, _ string) string { return "hcloud://" + id }

// Charts returns Hetzner's cloud controller and CSI driver.
func Charts() cloudchart.Charts {
	return cloudchart.Charts{Controller: controllerChart, Storage: storageChart}
}

func controllerChart(c cloudchart.Cluster) cloudchart.Chart {
	type values = cloudchart.Values
	return cloudchart.Chart{
		Repo: chartRepo, Name: "hcloud-cloud-controller-manager", Version: "1.35.0",
		Secret: chartSecret(c),
		Values: values{
			"networking": values{"enabled": true, "clusterCIDR": c.Config.Network.Pods.String()},
			"env": values{
				"HCLOUD_NETWORK_ROUTES_ENABLED":  values{"value": "false"},
				"HCLOUD_LOAD_BALANCERS_LOCATION": values{"value": c.Config.Provider.Hetzner.Location},
				// The firewalls keep NodePorts closed on the public side.
				"HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP": values{"value": "true"},
			},
			"additionalTolerations": []values{{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}},
		},
	}
}

func storageChart(c cloudchart.Cluster) cloudchart.Chart {
	return cloudchart.Chart{Repo: chartRepo, Name: "hcloud-csi", Version: "2.22.1", Secret: chartSecret(c)}
}

// chartSecret is the same for both charts, so either may come or go.
func chartSecret(c cloudchart.Cluster) *cloudchart.Secret {
	network := cmp.Or(c.Config.Provider.Hetzner.ExistingNetwork, c.Config.Name)
	return &cloudchart.Secret{
		Name: "hcloud",
		Data: map[string][]byte{"token": []byte(c.Token(tokenVariable)), "network": []byte(network)},
	}
}
