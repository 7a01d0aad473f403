package preset

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/cloudchart"
	"slipway/internal/config"
	"slipway/internal/kubeobj"
)

// controller returns the cloud controller's recipe.
// It is essential, since a kubelet that expects it taints its Node until it has run.
func (c Cluster) controller() recipe {
	r := c.cloudRecipe(c.Cloud.Controller)
	r.essential = true
	return r
}

func (c Cluster) storage() recipe { return c.cloudRecipe(c.Cloud.Storage) }

// cloudRecipe wires one of the cloud's charts to the cluster.
func (c Cluster) cloudRecipe(describe func(cloudchart.Cluster) cloudchart.Chart) recipe {
	chart := describe(cloudchart.Cluster{
		Config:        c.Config,
		Kubernetes:    c.Helm.Kubernetes,
		ControlPlanes: c.count(config.ControlPlane),
		RoleValue:     c.RoleValue,
		Token:         c.Token,
	})
	r := recipe{
		repo: chart.Repo, chart: chart.Name, version: chart.Version, namespace: system,
		values: chart.Values, secrets: chart.Masked,
	}
	if chart.Secret != nil {
		ref := kubeobj.Ref{Kind: "Secret", Namespace: system, Name: chart.Secret.Name}
		r.objects = []kubeobj.Object{kubeobj.Build("v1", ref, &corev1.Secret{Data: chart.Secret.Data})}
	}
	if chart.HostNetwork != "" {
		r.patch = onHostNetwork(chart.HostNetwork)
	}
	return r
}

// onHostNetwork returns a patch that moves the pods of one Deployment to the host's network.
func onHostNetwork(deployment string) func(kubeobj.Object) {
	return func(object kubeobj.Object) {
		ref := kubeobj.RefOf(object)
		if ref.Is("Deployment.apps") && ref.Name == deployment {
			// A Deployment without a pod's spec is refused by the API.
			_ = unstructured.SetNestedField(object.Object, true, "spec", "template", "spec", "hostNetwork")
		}
	}
}
