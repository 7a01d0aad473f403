package linode

import (
	"strconv"

	"slipway/internal/cloudchart"
)

// ProviderID returns what Linode's cloud controller knows an instance by.
func ProviderID(id, _ string) string { return "linode://" + id }

// Charts returns Linode's cloud controller and CSI driver.
func Charts() cloudchart.Charts {
	return cloudchart.Charts{Controller: controllerChart, Storage: storageChart}
}

func controllerChart(c cloudchart.Cluster) cloudchart.Chart {
	values := cloudchart.Values{"image": cloudchart.Values{"pullPolicy": "IfNotPresent"}}
	vpc := c.Config.Provider.Linode.ExistingNetwork
	_, notNumber := strconv.Atoi(vpc)
	switch {
	case vpc == "":
		values["vpcNames"] = c.Config.Name
		values["subnetNames"] = "machines"
	case notNumber != nil:
		values["vpcNames"] = vpc
	default:
		values["vpcIDs"] = vpc
	}
	return withAccount(c, cloudchart.Chart{
		Repo: "https://linode.github.io/linode-cloud-controller-manager", Name: "ccm-linode", Version: "v0.9.8",
		Values: values,
	})
}

func storageChart(c cloudchart.Cluster) cloudchart.Chart {
	return withAccount(c, cloudchart.Chart{
		Repo: "https://linode.github.io/linode-blockstorage-csi-driver", Name: "linode-blockstorage-csi-driver", Version: "v1.1.4",
		// The chart's default class keeps a volume, and its bill, after its claim has gone.
		Values: cloudchart.Values{"defaultStorageClass": "linode-block-storage"},
	})
}

// withAccount adds the token and the region, which both charts take as values.
func withAccount(c cloudchart.Cluster, chart cloudchart.Chart) cloudchart.Chart {
	token := c.Token("LINODE_TOKEN")
	chart.Values["apiToken"] = token
	chart.Values["region"] = c.Config.Provider.Linode.Region
	chart.Masked = []string{token}
	return chart
}
