package plain_test

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/distro"
	"slipway/internal/node"
)

func servicesWith(t *testing.T, settings, files string) []node.Service {
	c := describe(t, "kubernetes: {"+settings+"}\npools: [{name: a, roles: [control-plane, etcd, worker], files: ["+files+"]}]")
	return servicesOf(t, c, c.Nodes[0])
}

func TestAPoolFileRestartsWhatReadsIt(t *testing.T) {
	const file, other = "/etc/site/d/a.conf", "{path: /etc/site/main.yaml, content: '%s'}, "
	naming := func(content string) string { return strings.Replace(other, "%s", content, 1) }
	const main = "extraArgs: {apiServer: {admission-control-config-file: /etc/site/main.yaml}}"
	for _, test := range []struct{ settings, files, want string }{
		{"extraArgs: {kubelet: {config-dir: /etc/site/d}}", "", "kubelet"},
		{"extraArgs: {kubelet: {config-dir: /etc/site/d/}}", "", "kubelet"},
		{"extraArgs: {kubelet: {config-dir: /etc/site}}", "", "kubelet"},
		{"extraArgs: {kubelet: {config-dir: /etc//other/../site/./d}}", "", "kubelet"},
		{"kubelet: {volumePluginDir: /etc/site/d}", "", "kubelet"},
		{"extraArgs: {scheduler: {tls-sni-cert-key: '/x.crt,/etc/site//d/a.conf:name'}}", "", "kube-scheduler"},
		{"extraArgs: {etcd: {any: 'one=/x,two=/etc/site/d'}}", "", "etcd"},
		{main, naming("path: /etc/site/d"), "kube-apiserver"},
		{main, naming("path: d/a.conf"), "kube-apiserver"},
		{main, naming(`{"path":"../site/d/a.conf"}`), "kube-apiserver"},
		{main, naming("path: a.conf, url: /"), "files"},
		{"extraArgs: {kubelet: {config-dir: /etc/sit}}", "", "files"},
		{"", naming("path: /etc/site/d"), "files"},
	} {
		var writers []string
		for _, s := range servicesWith(t, test.settings, test.files+"{path: "+file+", content: x}") {
			if slices.Contains(s.Paths(), file) {
				writers = append(writers, s.Name)
			}
		}
		assert.Check(t, slices.Equal(writers, []string{test.want}), "%s %s: %v", test.settings, test.files, writers)
	}
}

func TestFoldersThatSlipwayNames(t *testing.T) {
	for file, want := range map[string]string{
		"/etc/kubernetes/manifests/mine.yaml":              "files",
		"/etc/systemd/system/kubelet.service.d/limit.conf": "kubelet",
	} {
		services := servicesWith(t, "", "{path: "+file+", content: x}")
		i := slices.IndexFunc(services, func(s node.Service) bool { return slices.Contains(s.Paths(), file) })
		assert.Equal(t, services[i].Name, want)
	}
}

func TestInputsAreWhatNothingWrites(t *testing.T) {
	var inputs []string
	for _, s := range servicesWith(t, `kubelet: {resolvConf: /etc/dns.conf, podLogsDir: /var/pods}, extraArgs: {
  apiServer: {audit-policy-file: /etc/audit.yaml, audit-log-path: /var/log/audit.log, oidc-ca-file: /etc//listed.pem,
    tls-sni-cert-key: '/etc/sni.crt,/etc/listed.pem:example.com', kubelet-certificate-authority: /etc/kubernetes/pki/ca.crt},
  etcd: {log-outputs: /var/log/etcd.log},
  kubelet: {config-dir: /etc/kubelet.d/, lock-file: /run/kubelet.lock, cert-dir: /var/certs}}`,
		"{path: /etc/listed.pem, content: x}, {path: /etc/kubelet.d/a.conf, content: x}") {
		for _, input := range s.Inputs {
			inputs = append(inputs, input.Setting+" "+input.Path)
		}
	}
	assert.DeepEqual(t, inputs, []string{
		"kubernetes.extraArgs.apiServer.audit-policy-file /etc/audit.yaml",
		"kubernetes.extraArgs.apiServer.tls-sni-cert-key /etc/sni.crt",
		"kubernetes.kubelet.resolvConf /etc/dns.conf",
	})
}

func TestCheckpointsFollowEveryWayToSetAPolicy(t *testing.T) {
	checkpoints := func(settings, files string) []node.Checkpoint {
		services := servicesWith(t, settings, files)
		return services[slices.IndexFunc(services, func(s node.Service) bool { return s.Is(distro.Kubelet) })].Checkpoints
	}
	static := checkpoints("kubelet: {cpuManagerPolicy: static, reservedSystemCPUs: '0'}", "")
	assert.Equal(t, static[0].Policy+" "+static[1].Policy, "static None")
	assert.DeepEqual(t, static, checkpoints("kubelet: {cpuManagerPolicy: none}, extraArgs: {kubelet: {cpu-manager-policy: static, reserved-cpus: 0}}", ""))
	assert.DeepEqual(t, static, checkpoints("extraArgs: {kubelet: {config-dir: /etc/k.d}}",
		`{path: /etc/k.d/cpu.conf, content: '{cpuManagerPolicy: static, reservedSystemCPUs: "0"}'}`))
	assert.Assert(t, static[0] != checkpoints("kubelet: {cpuManagerPolicy: static, reservedSystemCPUs: '1'}", "")[0])
	assert.DeepEqual(t, checkpoints("", ""), checkpoints("kubelet: {reservedSystemCPUs: '1', maxPods: 50}", ""))

	memory := func(amount string) node.Checkpoint {
		return checkpoints("kubelet: {memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0, limits: {memory: "+amount+"}}]}", "")[1]
	}
	assert.Assert(t, memory("1Gi").Policy == "Static" && memory("1Gi") != memory("2Gi"))
	assert.Equal(t, checkpoints("extraArgs: {kubelet: {root-dir: /data/kubelet/}}", "")[0].Path, "/data/kubelet/cpu_manager_state")
}
