package preset

import "slipway/internal/kubeobj"

// metricsServer returns that chart's recipe. It needs no values: kubelets serve certificates from the cluster's CA.
func (Cluster) metricsServer() recipe {
	return recipe{repo: "https://kubernetes-sigs.github.io/metrics-server", chart: "metrics-server", version: "3.13.1", namespace: system}
}

func (Cluster) certManager() recipe {
	return recipe{
		repo: "oci://quay.io/jetstack/charts", chart: "cert-manager", version: "v1.21.1", namespace: "cert-manager",
		objects: []kubeobj.Object{namespace("cert-manager")}, values: values{"crds": values{"enabled": true}},
		images: []string{"quay.io/jetstack/cert-manager-acmesolver"},
	}
}

func (c Cluster) kured() recipe {
	// updates.rebootsPaused looks for the DaemonSet under this name.
	r := recipe{
		repo: "https://kubereboot.github.io/charts", chart: "kured", version: "6.1.0", namespace: system,
		values: values{"fullnameOverride": "kured"},
	}
	if c.Config.Updates.RebootsPaused {
		r.values["dsAnnotations"] = kubeobj.PausedKured()
	}
	return r
}

func (Cluster) gatekeeper() recipe {
	return recipe{
		repo: "https://open-policy-agent.github.io/gatekeeper/charts", chart: "gatekeeper", version: "3.23.0", namespace: "gatekeeper-system",
		objects: []kubeobj.Object{namespace("gatekeeper-system")}, definitions: "gatekeeper", keepShared: true,
		values: values{"upgradeCRDs": values{"enabled": false}},
	}
}
