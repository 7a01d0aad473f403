package base

import (
	"bytes"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"slipway/internal/config"
	"slipway/internal/distro"
)

//go:embed coredns.yaml
var corednsTemplate string

// CoreDNS runs on two nodes where there are two, so that losing one does not take names with it.
func CoreDNS(c *distro.Cluster) (distro.Manifest, error) {
	eligible := slices.DeleteFunc(c.PodNodes(), func(n *distro.Node) bool {
		return slices.ContainsFunc(n.Pool.Taints, func(t config.Taint) bool { return t.Effect != "PreferNoSchedule" })
	})
	// None of these values is free text: the domain has been checked to be a DNS name.
	values := struct {
		Domain, Address, Image string
		Replicas               int
		AllTainted             bool
	}{c.Config.Network.Domain, c.Config.Network.DNSAddress.String(), c.Versions.Ref("image/coredns", "").Image(), min(2, max(1, len(eligible))), len(eligible) == 0}
	var out bytes.Buffer
	err := template.Must(template.New("coredns").Parse(corednsTemplate)).Execute(&out, values)
	return distro.Manifest{Name: "coredns", Title: "CoreDNS " + c.Versions.CoreDNS, YAML: out.Bytes()}, err
}

// APIServerKubeletClient is the name under which the API server calls kubelets.
const APIServerKubeletClient = "kube-apiserver-kubelet-client"

// Access lets administrators and new workers in, and the API server through to kubelets.
func Access(more ...string) distro.Manifest {
	return AccessWith(Binding("slipway:apiserver-kubelet-client", "system:kubelet-api-admin", "User", APIServerKubeletClient) +
		NameCheck() + certificateAccess() + strings.Join(more, ""))
}

// AccessWith lets administrators in, beside the given objects.
func AccessWith(objects string) distro.Manifest {
	yaml := Binding(distro.AdminGroup, "cluster-admin", "Group", distro.AdminGroup) + objects
	return distro.Manifest{Name: distro.AccessManifest, Title: "role bindings", YAML: []byte(yaml)}
}

// Binding renders a ClusterRoleBinding for one user or group.
func Binding(name, role, kind, subject string) string {
	return fmt.Sprintf(`---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %q}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %q}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: %s, name: %q}
`, name, role, kind, subject)
}
