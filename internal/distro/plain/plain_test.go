package plain_test

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/config"
	"slipway/internal/distro/base"
)

const units = "/etc/systemd/system/"

func TestSecretsStayWhereTheyAreNeeded(t *testing.T) {
	c := describe(t, "pools: [{name: cp, roles: [control-plane]}, {name: db, roles: [etcd]}, {name: work, roles: [worker]}]")
	for _, n := range c.Nodes {
		for path, f := range filesOf(t, c, n) {
			content := string(f.Content)
			clusterWide := strings.Contains(content, "SECRET")
			assert.Assert(t, !clusterWide || n.Has(config.ControlPlane), "%s holds %s", n.Name, path)
			assert.Assert(t, !strings.Contains(content, "SECRET of the etcd CA") && !strings.Contains(content, "SECRET of the front-proxy CA"), path)
			if clusterWide || strings.Contains(content, "leaf key") {
				assert.Assert(t, f.Mode == fs.FileMode(0o600) && f.Masked != "", path)
			}
		}
	}
}

func TestCertificateRequests(t *testing.T) {
	c := describe(t, stacked+"network: {services: 10.50.0.0/20, domain: demo.test}")
	certificate := func(node int, name string) string {
		return string(filesOf(t, c, c.Nodes[node])["/etc/kubernetes/pki/"+name+".crt"].Content)
	}
	assert.Equal(t, certificate(3, "kubelet"),
		"CN=system:node:work-1 O=system:nodes, for work-1, 192.0.2.14, 198.51.100.14; by cluster, server=true client=true\n")
	for _, name := range strings.Fields(`10.50.0.1 kubernetes.default.svc.demo.test 192.0.2.2 api.example.com
		192.0.2.11 192.0.2.12 192.0.2.13 198.51.100.11 198.51.100.12 198.51.100.13`) {
		assert.Check(t, cmp.Regexp(" "+regexp.QuoteMeta(name)+"[,;]", certificate(1, "apiserver")))
	}
	for name, signer := range map[string]string{"etcd/server": "etcd", "apiserver-etcd-client": "etcd", "front-proxy-client": "front-proxy"} {
		assert.Check(t, cmp.Contains(certificate(0, name), "by "+signer+","))
	}
}

func TestSettingsReachTheirComponents(t *testing.T) {
	c := describe(t, `
network: {pods: 10.60.0.0/16, services: 10.50.0.0/20, domain: demo.test}
kubernetes:
  api: {port: 7443}
  featureGates: {ImageVolume: true}
  kubelet: {maxPods: 50, authentication: {webhook: {cacheTTL: 1m}}}
  extraArgs:
    apiServer: {enable-admission-plugins: AlwaysPullImages, profiling: true}
    controllerManager: {v: 1}
    scheduler: {v: 2}
    kubelet: {v: 3}
    kubeProxy: {v: 4}
    etcd: {snapshot-count: 5}`)
	const gate = "--feature-gates=ImageVolume=true"
	files := filesOf(t, c, c.Nodes[0])
	for path, wanted := range map[string][]string{
		units + "kube-apiserver.service":          {gate, "=NodeRestriction,AlwaysPullImages", "--profiling=true", "--secure-port=7443", "=10.50.0.0/20"},
		units + "kube-controller-manager.service": {gate, "--v=1", "=10.60.0.0/16", "=10.50.0.0/20"},
		units + "kube-scheduler.service":          {gate, "--v=2"},
		units + "kubelet.service":                 {"--v=3"},
		units + "kube-proxy.service":              {gate, "--v=4", "=10.60.0.0/16"},
		units + "etcd.service":                    {"--snapshot-count=5"},
		"/etc/kubernetes/scheduler.conf":          {"https://127.0.0.1:7443"},
		base.KubeletConfigPath:                    {"ImageVolume: true", "maxPods: 50", "- 10.50.0.10", "demo.test", "anonymous:\n    enabled: false", "cacheTTL: 1m\n    enabled: true"},
	} {
		for _, text := range wanted {
			assert.Check(t, cmp.Contains(string(files[path].Content), text), path)
		}
	}
}

// These are the flags that Kubernetes 1.31 to 1.37 and etcd 3.5 to 3.7 dropped along the way.
func TestNoVersionGetsARemovedFlag(t *testing.T) {
	removed := regexp.MustCompile(`--(cloud-provider|cloud-config|register-schedulable|pod-infra-container-image|experimental-[\w-]+|enable-v2)=`)
	for minor := 31; minor <= 37; minor++ {
		c := describe(t, fmt.Sprintf("kubernetes: {version: 1.%d}", minor))
		for path, f := range filesOf(t, c, c.Nodes[0]) {
			flag := string(removed.Find(f.Content))
			stillInEtcd := flag == "--experimental-initial-corrupt-check=" && strings.HasPrefix(c.Versions.Etcd, "3.5.")
			assert.Check(t, flag == "" || stillInEtcd, "%s has %s", path, flag)
		}
	}
}
