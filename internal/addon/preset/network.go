package preset

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/config"
	"slipway/internal/kubeobj"
)

func (c Cluster) flannel() recipe {
	return recipe{
		repo: "https://flannel-io.github.io/flannel", chart: "flannel", version: "v0.28.9", namespace: "kube-flannel", essential: true,
		objects: []kubeobj.Object{privileged("kube-flannel")}, values: values{"podCidr": c.Config.Network.Pods.String()}, patch: onNodeAddress,
	}
}

// onNodeAddress has flannel use the interface with the Node's own address, unless it is given --iface. By itself it takes
// that of the default route, which on a cloud is the public one.
func onNodeAddress(object kubeobj.Object) {
	containers, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "spec", "containers")
	list, _ := containers.([]any)
	if !kubeobj.RefOf(object).Is("DaemonSet.apps") || len(list) == 0 {
		return
	}
	if container, isMapping := list[0].(values); isMapping {
		variables, _ := container["env"].([]any)
		container["env"] = append(variables, values{
			"name":      "FLANNELD_IFACE",
			"valueFrom": values{"fieldRef": values{"apiVersion": "v1", "fieldPath": "status.hostIP"}},
		})
	}
}

func (c Cluster) cilium() recipe {
	return recipe{
		repo: "https://helm.cilium.io", chart: "cilium", version: "1.20.1", namespace: system, essential: true,
		values: values{
			// Its own default pool is all of 10.0.0.0/8. This mode uses each Node's part of network.pods.
			"ipam": values{"mode": "kubernetes"},
			// Two never run on one node.
			"operator": values{"replicas": min(2, max(1, c.count(config.Worker), c.count(config.ControlPlane)))},
			"hubble":   values{"peerService": values{"clusterDomain": c.Config.Network.Domain}},
		},
	}
}

func (c Cluster) calico() recipe {
	// The operator writes its defaults into this list, which the next apply would take out again, so all are given.
	pool := values{
		"name": "default-ipv4-ippool", "cidr": c.Config.Network.Pods.String(), "encapsulation": "VXLAN", "natOutgoing": "Enabled",
		"blockSize": 26, "nodeSelector": "all()", "allowedUses": []string{"Workload", "Tunnel"}, "assignmentMode": "Automatic",
		"disableBGPExport": false, "disableNewAllocations": false,
	}
	off := values{"enabled": false}
	r := recipe{
		repo: "https://docs.tigera.io/calico/charts", chart: "tigera-operator", version: "v3.32.1", namespace: "tigera-operator", essential: true,
		objects: []kubeobj.Object{privileged("tigera-operator")}, definitions: "crd.projectcalico.org.v1",
		values: values{
			"installation": values{
				"flexVolumePath": "None",
				"calicoNetwork": values{
					"bgp": "Disabled", "ipPools": []values{pool},
					"nodeAddressAutodetectionV4": values{"kubernetes": "NodeInternalIP"},
				},
			},
			"apiServer": off, "goldmane": off, "whisker": off,
		},
	}
	for _, name := range []string{"node", "cni", "typha", "kube-controllers", "csi", "node-driver-registrar"} {
		r.images = append(r.images, "quay.io/calico/"+name)
	}
	return r
}
