package config

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// hidesHealth says why a flag's value would make a healthy component look dead, or returns "".
// slipway asks each one on 127.0.0.1, at its usual port and with no credentials.
func hidesHealth(component, flag, value string) string {
	switch component + " " + flag {
	case "apiServer anonymous-auth":
		if allowed, _ := strconv.ParseBool(value); !allowed {
			return "slipway and the load balancer ask /readyz without credentials"
		}
	case "apiServer bind-address":
		if !isWildcard(value) {
			return "the API must answer both on 127.0.0.1 and on the node's address"
		}
	case "controllerManager bind-address", "scheduler bind-address", "kubelet healthz-bind-address":
		if !coversLoopback(value) {
			return "slipway checks the component's health on 127.0.0.1, so use that or 0.0.0.0"
		}
	case "kubeProxy healthz-bind-address":
		if !coversLoopback(strings.TrimSuffix(value, ":10256")) {
			return "slipway checks kube-proxy's health on 127.0.0.1:10256, so use that or 0.0.0.0:10256"
		}
	case "kubelet healthz-port", "kubeProxy healthz-port":
		return "slipway checks the component's health on its usual port"
	}
	return ""
}

func isWildcard(address string) bool {
	return slices.Contains([]string{"0.0.0.0", "::", "[::]"}, address)
}

func coversLoopback(address string) bool { return address == "127.0.0.1" || isWildcard(address) }

func (k *Kubernetes) checkKubeletHealth(r *report) {
	settings := struct {
		HealthzPort        int
		HealthzBindAddress string
	}{10248, "127.0.0.1"}
	// A wrong type has been reported already, and no section at all leaves the defaults.
	_ = json.Unmarshal(k.Kubelet, &settings)
	if settings.HealthzPort != 10248 {
		r.reject(kubeletPath+".healthzPort", "slipway checks the kubelet's health on port 10248; leave this out")
	}
	if !coversLoopback(settings.HealthzBindAddress) {
		r.reject(kubeletPath+".healthzBindAddress", "slipway checks the kubelet's health on 127.0.0.1; use that or 0.0.0.0")
	}
}
