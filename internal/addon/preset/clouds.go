package preset

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/kube"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

// ProviderID is what the cloud's controller knows a machine by.
func ProviderID(provider config.Provider, id, location string) string {
	switch {
	case provider.Hetzner != nil:
		return "hcloud://" + id
	case provider.Linode != nil:
		return "linode://" + id
	}
	return "aws:///" + location + "/" + id
}

// controller makes no routes on any cloud, since every pod network here is an overlay.
func (c Cluster) controller() (r recipe) {
	switch provider := c.Config.Provider; {
	case provider.Hetzner != nil:
		r = c.hetznerController()
	case provider.Linode != nil:
		r = c.linodeController()
	default:
		r = c.awsController()
	}
	r.namespace, r.essential = system, true
	return r
}

func (c Cluster) storage() (r recipe) {
	switch provider := c.Config.Provider; {
	case provider.Hetzner != nil:
		r = recipe{repo: "https://charts.hetzner.cloud", chart: "hcloud-csi", version: "2.22.1", objects: []kube.Object{c.hetznerSecret()}}
	case provider.Linode != nil:
		r = c.onLinode(recipe{
			repo: "https://linode.github.io/linode-blockstorage-csi-driver", chart: "linode-blockstorage-csi-driver", version: "v1.1.4",
			// The chart's default class keeps a volume, and its bill, after its claim has gone.
			values: values{"defaultStorageClass": "linode-block-storage"},
		})
	default:
		r = c.awsStorage()
	}
	r.namespace = system
	return r
}

// hetznerSecret is the same in both presets, so either may come or go.
func (c Cluster) hetznerSecret() kube.Object {
	network := cmp.Or(c.Config.Provider.Hetzner.ExistingNetwork, c.Config.Name)
	return kube.Build("v1", kube.Ref{Kind: "Secret", Namespace: system, Name: "hcloud"}, &corev1.Secret{
		Data: map[string][]byte{"token": []byte(c.Token("HCLOUD_TOKEN")), "network": []byte(network)},
	})
}

func (c Cluster) hetznerController() recipe {
	return recipe{
		repo: "https://charts.hetzner.cloud", chart: "hcloud-cloud-controller-manager", version: "1.35.0",
		objects: []kube.Object{c.hetznerSecret()},
		values: values{
			"networking": values{"enabled": true, "clusterCIDR": c.Config.Network.Pods.String()},
			"env": values{
				"HCLOUD_NETWORK_ROUTES_ENABLED":  values{"value": "false"},
				"HCLOUD_LOAD_BALANCERS_LOCATION": values{"value": c.Config.Provider.Hetzner.Location},
				// The firewalls keep NodePorts closed on the public side.
				"HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP": values{"value": "true"},
			},
			"additionalTolerations": []values{{"key": corev1.TaintNodeNotReady, "effect": "NoSchedule"}},
		},
	}
}

func (c Cluster) onLinode(r recipe) recipe {
	token := c.Token("LINODE_TOKEN")
	r.values["apiToken"], r.values["region"], r.secrets = token, c.Config.Provider.Linode.Region, []string{token}
	return r
}

func (c Cluster) linodeController() recipe {
	r := c.onLinode(recipe{
		repo: "https://linode.github.io/linode-cloud-controller-manager", chart: "ccm-linode", version: "v0.9.8",
		values: values{"image": values{"pullPolicy": "IfNotPresent"}},
	})
	vpc := c.Config.Provider.Linode.ExistingNetwork
	if _, err := strconv.Atoi(vpc); err == nil {
		r.values["vpcIDs"] = vpc
	} else if r.values["vpcNames"] = cmp.Or(vpc, c.Config.Name); vpc == "" {
		r.values["subnetNames"] = "machines"
	}
	return r
}

func (c Cluster) awsController() recipe {
	return recipe{
		repo: "https://kubernetes.github.io/cloud-provider-aws", chart: "aws-cloud-controller-manager", version: "0.0.11",
		values: values{
			"args":  []string{"--v=2", "--cloud-provider=aws", "--configure-cloud-routes=false", "--cluster-name=" + c.Config.Name},
			"image": values{"tag": "v" + artifact.Minor(c.Helm.Kubernetes) + ".0"},
			// It starts before the pod network, and only the host's own network reaches the instance's role.
			"hostNetworking": true, "tolerations": []values{{"operator": "Exists"}}, "nodeSelector": values{controlPlaneRole: c.RoleValue},
		},
	}
}

func (c Cluster) awsStorage() recipe {
	return recipe{
		repo: "https://kubernetes-sigs.github.io/aws-ebs-csi-driver", chart: "aws-ebs-csi-driver", version: "2.64.0",
		values: values{
			"defaultStorageClass": values{"enabled": true},
			"controller": values{
				"region": c.Config.Provider.AWS.Region, "k8sTagClusterId": c.Config.Name, "replicaCount": min(2, c.count(config.ControlPlane)),
				"nodeSelector": values{controlPlaneRole: c.RoleValue}, "tolerations": []values{{"key": controlPlaneRole, "operator": "Exists"}},
			},
		},
		patch: onHostNetwork,
	}
}

// onHostNetwork lets the driver's controller use a control plane's role, which the hop limit keeps from other pods.
func onHostNetwork(object kube.Object) {
	if ref := kube.RefOf(object); ref.Is("Deployment.apps") && ref.Name == "ebs-csi-controller" {
		// A Deployment without a pod's spec is refused by the API.
		_ = unstructured.SetNestedField(object.Object, true, "spec", "template", "spec", "hostNetwork")
	}
}
