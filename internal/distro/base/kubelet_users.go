package base

import (
	"encoding/json"
	"maps"
	"slices"

	"slipway/internal/distro"
)

// These read what the file says of the kubelet.

// kubeletGate returns what the file says of one of the kubelet's feature gates. Its own section wins over the cluster's.
func kubeletGate(c *distro.Cluster, name string) (on, isSet bool) {
	settings := struct {
		FeatureGates map[string]bool `json:"featureGates"`
	}{maps.Clone(c.Config.Kubernetes.FeatureGates)}
	_ = json.Unmarshal(c.Config.Kubernetes.Kubelet, &settings)
	on, isSet = settings.FeatureGates[name]
	return on, isSet
}

// usersKubeletHas reports whether kubernetes.kubelet has any of the keys.
func usersKubeletHas(c *distro.Cluster, keys ...string) bool {
	var settings map[string]json.RawMessage
	// The section is either absent or has been checked against the schema.
	_ = json.Unmarshal(c.Config.Kubernetes.Kubelet, &settings)
	return hasAnyKey(settings, keys)
}

func usersKubeletFlagsHave(c *distro.Cluster, flags ...string) bool {
	return hasAnyKey(c.Config.Kubernetes.ExtraArgs.Kubelet, flags)
}

func hasAnyKey[V any](m map[string]V, keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool {
		_, has := m[key]
		return has
	})
}
