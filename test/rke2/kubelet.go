//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

const (
	runtimeSocket = "/run/k3s/containerd/containerd.sock"
	volumePlugins = "/var/lib/kubelet/volumeplugins"
	roleEtcd      = "node-role.kubernetes.io/etcd"
	roleAPI       = "node-role.kubernetes.io/control-plane"
	memberNote    = "etcd.rke2.cattle.io/node-name"

	// In nftables mode, which RKE2 does not use, a restarted kube-proxy takes an emptied chain to be right.
	setAsideEmptyChains = `nft list table ip kube-proxy 2>/dev/null |
	sed -n '/^[[:space:]]*chain endpoint-/{N;s/^[[:space:]]*chain \([^ ]*\) {[[:space:]]*}$/\1/p;}' |
	while read -r chain; do nft rename chain ip kube-proxy "$chain" "$chain-$$" || :; done`
)

func (n *node) startRuntime(ctx context.Context) error {
	const configPath = agentDir + "/etc/containerd/config.toml"
	err := errors.Join(needImages(n.settings["cni"]), writeAll(map[string][]byte{
		agentDir + "/etc/crictl.yaml": []byte("runtime-endpoint: unix://" + runtimeSocket + "\n"),
		configPath: fmt.Appendf(nil, `version = 2
root = %[1]q
state = "/run/k3s/containerd"
[grpc]
address = %[2]q
[plugins."io.containerd.internal.v1.opt"]
path = %[1]q
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %[3]q
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = %[4]q
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
BinaryName = %[5]q
SystemdCgroup = true
`, agentDir+"/containerd", runtimeSocket, n.payload.Pause, binDir, binDir+"/runc"),
	}))
	if err != nil {
		return err
	}
	if err := n.keep(ctx, process{name: "containerd", args: []string{"--config=" + configPath}, attached: true}); err != nil {
		return err
	}
	ctr := func(ctx context.Context, args ...string) error {
		return command(ctx, "", append([]string{binDir + "/ctr", "--address", runtimeSocket, "-n", "k8s.io"}, args...)...)
	}
	if err := until(ctx, "containerd", func(ctx context.Context) error { return ctr(ctx, "version") }); err != nil {
		return err
	}
	seen := watched{}
	load := func(ctx context.Context) error {
		one := func(path string) error { return ctr(ctx, "images", "import", path) }
		return errors.Join(seen.eachChanged(n.payload.dir+"/images/*.tar", one), seen.eachChanged(agentDir+"/images/*.tar", one))
	}
	// The next pass tries again, and reports, what fails here.
	_ = load(ctx)
	repeat(ctx, "importing images", load)
	return nil
}

func (n *node) startKubelet(ctx context.Context) error {
	const dropIns, kubeconfigPath = agentDir + "/etc/kubelet.conf.d", agentDir + "/kubelet.kubeconfig"
	files := map[string][]byte{
		kubeconfigPath: kubeconfig(kubeletClient),
		dropIns + "/00-rke2-defaults.conf": fmt.Appendf(nil, `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: false}, webhook: {enabled: true}, x509: {clientCAFile: %q}}
authorization: {mode: Webhook}
tlsCertFile: %q
tlsPrivateKeyFile: %q
containerRuntimeEndpoint: %q
clusterDNS: [%q]
clusterDomain: %q
volumePluginDir: %q
cgroupDriver: systemd
failSwapOn: false
`, agentClientCA, kubeletServing+".crt", kubeletServing+".key", "unix://"+runtimeSocket, n.settings["cluster-dns"], n.settings["cluster-domain"], volumePlugins),
	}
	var extra []string
	for _, arg := range n.cfg["kubelet-arg"] {
		if path, is := strings.CutPrefix(strings.TrimLeft(arg, "-"), "config="); is {
			files[dropIns+"/10-cli-config.conf"] = read(path)
		} else {
			extra = append(extra, arg)
		}
	}
	if err := writeAll(files); err != nil {
		return err
	}
	f := flags{
		"config-dir": dropIns, "kubeconfig": kubeconfigPath, "hostname-override": n.name, "read-only-port": "0",
		"node-ip": strings.Join(n.cfg.items("node-ip"), ","), "resolv-conf": n.cfg.get("resolv-conf"),
		"node-labels": strings.Join(n.cfg.items("node-label"), ","), "register-with-taints": strings.Join(n.cfg.items("node-taint"), ","),
		"cloud-provider": n.cfg.get("cloud-provider-name"),
	}
	if n.settings["disable-cloud-controller"] != "true" && f["cloud-provider"] == "" {
		f["provider-id"] = "rke2://" + n.name
	}
	if err := apiAs(kubeletClient).await(ctx, "the API server", "/readyz"); err != nil {
		return err
	}
	if err := n.keep(ctx, process{name: "kubelet", args: f.with(extra), attached: true}); err != nil {
		return err
	}
	return newClient("http://127.0.0.1:10248", nil).await(ctx, "the kubelet", "/healthz")
}

// register waits for the Node, and merges the labels again as RKE2 does at every start.
func (n *node) register(ctx context.Context) error {
	api, labels, notes := apiAs(kubeletClient), map[string]string{}, map[string]string{"rke2.io/hostname": n.name, "rke2.io/internal-ip": n.ip}
	for _, label := range n.cfg.items("node-label") {
		key, value, _ := strings.Cut(label, "=")
		labels[key] = value
	}
	if n.server {
		api, notes[encryptionNote] = n.admin, string(read(stagePath))
		if !n.cfg.on("disable-apiserver") {
			labels[roleAPI] = "true"
		}
		if n.member != "" {
			labels[roleEtcd], notes[memberNote], notes["etcd.rke2.cattle.io/node-address"] = "true", n.member, n.ip
		}
	}
	return until(ctx, "the Node to register", func(ctx context.Context) error {
		return api.patchMetadata(ctx, nodesPath+"/"+n.name, map[string]any{"labels": labels, "annotations": notes})
	})
}

func (n *node) startProxy(ctx context.Context) error {
	const kubeconfigPath = agentDir + "/kubeproxy.kubeconfig"
	if n.settings["disable-kube-proxy"] == "true" {
		stop("kube-proxy")
		return nil
	}
	if err := write(kubeconfigPath, kubeconfig(proxyClient)); err != nil {
		return err
	}
	args := flags{
		"kubeconfig": kubeconfigPath, "hostname-override": n.name, "bind-address": n.ip, "healthz-bind-address": "127.0.0.1:10256",
		"cluster-cidr": n.settings["cluster-cidr"], "proxy-mode": "nftables", "nodeport-addresses": "0.0.0.0/0",
		"conntrack-max-per-core": "0", "conntrack-tcp-timeout-established": "0s", "conntrack-tcp-timeout-close-wait": "0s",
	}.with(n.cfg["kube-proxy-arg"])
	if err := n.keep(ctx, process{name: "kube-proxy", args: args, before: setAsideEmptyChains}); err != nil {
		return err
	}
	return newClient("http://127.0.0.1:10256", nil).await(ctx, "kube-proxy", "/livez")
}
