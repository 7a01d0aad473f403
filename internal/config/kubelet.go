package config

import (
	"github.com/invopop/jsonschema"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
)

const kubeletPath = "kubernetes.kubelet"

// JSONSchemaExtend gives the kubelet section the shape of upstream's own type.
func (Kubernetes) JSONSchemaExtend(s *jsonschema.Schema) {
	kubelet := schemaOf(kubeletv1beta1.KubeletConfiguration{})
	kubelet.Description = s.Properties.Value("kubelet").Description
	kubelet.Properties.Value("apiVersion").Enum = []any{kubeletv1beta1.SchemeGroupVersion.String()}
	kubelet.Properties.Value("kind").Enum = []any{"KubeletConfiguration"}
	for _, key := range keysOf(kubelet) {
		if kubeletKeyOwner(field(kubeletPath, key)) != "" {
			kubelet.Properties.Delete(key)
		}
	}
	s.Properties.Set("kubelet", kubelet)
}

// kubeletKeyOwner names the key of the file that decides a kubelet setting, or returns "".
func kubeletKeyOwner(path string) string {
	switch path {
	case kubeletPath + ".clusterDNS":
		return "network.dnsAddress"
	case kubeletPath + ".clusterDomain":
		return "network.domain"
	}
	return ""
}
