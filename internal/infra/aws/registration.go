package aws

import (
	"slipway/internal/artifact"
	"slipway/internal/cloudchart"
)

// ProviderID returns what AWS's cloud controller knows an instance by.
func ProviderID(id, zone string) string { return "aws:///" + zone + "/" + id }

// Charts returns AWS's cloud controller and the CSI driver for EBS.
func Charts() cloudchart.Charts {
	return cloudchart.Charts{Controller: controllerChart, Storage: storageChart}
}

func controllerChart(c cloudchart.Cluster) cloudchart.Chart {
	type values = cloudchart.Values
	return cloudchart.Chart{
		Repo: "https://kubernetes.github.io/cloud-provider-aws", Name: "aws-cloud-controller-manager", Version: "0.0.11",
		Values: values{
			"args":  []string{"--v=2", "--cloud-provider=aws", "--configure-cloud-routes=false", "--cluster-name=" + c.Config.Name},
			"image": values{"tag": "v" + artifact.Minor(c.Kubernetes) + ".0"},
			// It starts before the pod network, and only the host's own network reaches the instance's role.
			"hostNetworking": true,
			"tolerations":    []values{{"operator": "Exists"}},
			"nodeSelector":   values{cloudchart.ControlPlaneLabel: c.RoleValue},
		},
	}
}

func storageChart(c cloudchart.Cluster) cloudchart.Chart {
	type values = cloudchart.Values
	return cloudchart.Chart{
		Repo: "https://kubernetes-sigs.github.io/aws-ebs-csi-driver", Name: "aws-ebs-csi-driver", Version: "2.64.0",
		Values: values{
			"defaultStorageClass": values{"enabled": true},
			"controller": values{
				"region":          c.Config.Provider.AWS.Region,
				"k8sTagClusterId": c.Config.Name,
				"replicaCount":    min(2, c.ControlPlanes),
				"nodeSelector":    values{cloudchart.ControlPlaneLabel: c.RoleValue},
				"tolerations":     []values{{"key": cloudchart.ControlPlaneLabel, "operator": "Exists"}},
			},
		},
		// The controller uses a control plane's role, which the hop limit keeps from pods on the pod network.
		HostNetwork: "ebs-csi-controller",
	}
}
