package kubeadm

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"net"
	"text/template"

	"slipway/internal/artifact"
	"slipway/internal/distro"
	"slipway/internal/distro/base"
)

//go:embed proxy.yaml
var proxyTemplate string

// proxyManifest gives kube-proxy flags and no configuration file, because a file would make it ignore extraArgs.
func proxyManifest(c *distro.Cluster) (distro.Manifest, error) {
	values := struct {
		Image, Host, Port string
		Command           []string
	}{Image: c.Versions.Ref(artifact.ProxyImage, "").Image()}
	var err error
	if values.Host, values.Port, err = net.SplitHostPort(c.Endpoint); err != nil {
		return distro.Manifest{}, err
	}
	for _, word := range base.Argv(distro.Proxy, base.ProxyFlags(c, c.PodNodes()...), c.Config.Kubernetes.ExtraArgs.KubeProxy) {
		values.Command = append(values.Command, literal(word))
	}
	values.Command = append(values.Command, "--hostname-override=$(NODE_NAME)")
	asJSON := func(value any) (string, error) {
		encoded, err := json.Marshal(value)
		return string(encoded), err
	}
	var out bytes.Buffer
	err = template.Must(template.New("kube-proxy").Funcs(template.FuncMap{"json": asJSON}).Parse(proxyTemplate)).Execute(&out, values)
	return distro.Manifest{
		Name: distro.Proxy, Title: "kube-proxy " + c.Versions.Kubernetes, YAML: out.Bytes(),
		Needs: []string{distro.Kubelet, distro.BalancerService},
	}, err
}
