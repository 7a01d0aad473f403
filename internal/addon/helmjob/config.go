// Package helmjob gives values to a chart that the cluster's own helm-controller installs, and follows the Job that applies them.
package helmjob

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"slipway/internal/kube"
	"slipway/internal/kubeobj"
)

const (
	group     = "helm.cattle.io"
	namespace = "kube-system"
)

// These say what the Job does with a release that has failed. The API's default is to uninstall it.
const (
	retry = "retry"
	abort = "abort"
)

// ChartKind is what to list for the charts that the controller installs.
var ChartKind = kubeobj.Ref{Group: group, Kind: "HelmChart", Namespace: namespace}

var configDefinition = kubeobj.Ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: "helmchartconfigs." + group}

// Chart is one such chart. It implements addon.Watcher.
type Chart struct {
	Name string
	// Retries is set if the wanted release of the controller knows the policy retry.
	Retries bool
	// Required is set if the cluster is sure to get the chart, so that its absence is only a delay.
	Required bool
	// MayLackNetwork is set where the user brings the pod network, without which most Jobs find no node.
	MayLackNetwork bool

	// outdated is the Job that was there before the values changed. Its result says nothing of the new ones.
	outdated types.UID
}

type configSpec struct {
	ValuesContent string `json:"valuesContent"`
	FailurePolicy string `json:"failurePolicy"`
}

type configBody struct {
	Spec configSpec `json:"spec"`
}

func (c *Chart) ref(kind string) kubeobj.Ref {
	return kubeobj.Ref{Group: group, Kind: kind, Namespace: namespace, Name: c.Name}
}

// Config returns the HelmChartConfig for the values, which are YAML.
func (c *Chart) Config(values string) kubeobj.Object {
	spec := configSpec{ValuesContent: values, FailurePolicy: abort}
	if c.Retries {
		spec.FailurePolicy = retry
	}
	return kubeobj.Build("v1", c.ref("HelmChartConfig"), &configBody{spec})
}

// Fit implements addon.Addon's Fit for the one object that Config returns.
func (c *Chart) Fit(ctx context.Context, api *kube.Client, objects []kubeobj.Object) error {
	wanted, err := kubeobj.As[configBody](objects[0])
	if err != nil {
		return err
	}
	live, _, err := read[configBody](ctx, api, c.ref("HelmChartConfig"))
	if err != nil {
		return err
	}
	definition, defined, err := read[definitionBody](ctx, api, configDefinition)
	if err != nil {
		return err
	}
	// In an upgrade the values go first, while the old controller runs. They then keep its policy until they change.
	unchanged := live.Spec == configSpec{ValuesContent: wanted.Spec.ValuesContent, FailurePolicy: abort}
	if unchanged || defined && !allowsRetry(definition) {
		if err := unstructured.SetNestedField(objects[0].Object, abort, "spec", "failurePolicy"); err != nil {
			return err
		}
	}
	return c.noteOutdatedJob(ctx, api, wanted.Spec.ValuesContent)
}

// definitionBody has the little of a CustomResourceDefinition that allowsRetry reads.
type definitionBody struct {
	Spec struct {
		Versions []struct {
			Schema struct {
				Root property `json:"openAPIV3Schema"`
			} `json:"schema"`
		} `json:"versions"`
	} `json:"spec"`
}

type property struct {
	Properties map[string]property `json:"properties"`
	Enum       []string            `json:"enum"`
}

func allowsRetry(definition definitionBody) bool {
	for _, version := range definition.Spec.Versions {
		if slices.Contains(version.Schema.Root.Properties["spec"].Properties["failurePolicy"].Enum, retry) {
			return true
		}
	}
	return false
}

// read returns the fields of T of an object, and whether it exists.
func read[T any](ctx context.Context, api *kube.Client, ref kubeobj.Ref) (fields T, exists bool, _ error) {
	live, err := api.Get(ctx, ref)
	if live == nil {
		return fields, false, err
	}
	fields, err = kubeobj.As[T](live)
	return fields, true, err
}
