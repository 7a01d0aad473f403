#!/usr/bin/env bash
# kubeadm over OpenSSH, by its guide to high availability with stacked etcd, and parallel wherever that allows.
# The arguments are three control planes and then the workers. Programs are in ./artifacts, images in ./images.
set -euo pipefail
hosts=("$@") token=abcdef.0123456789abcdef certificate_key=$(openssl rand -hex 32)

on() {
  ssh -F /dev/null -i .ssh/id_ed25519 -o UserKnownHostsFile=.ssh/known_hosts -o BatchMode=yes -c aes128-gcm@openssh.com \
    -o ControlMaster=auto -o ControlPersist=120 -o ControlPath=%h "ops@${hosts[$1]}" sudo "${@:2}"
}

# together FUNCTION N... runs it for each host at once.
together() {
  local n jobs=()
  for n in "${@:2}"; do
    "$1" "$n" &
    jobs+=($!)
  done
  for n in "${jobs[@]}"; do wait "$n"; done
}

runtime() {
  local n routes=''
  for n in "${!hosts[@]}"; do ((n == $1)) || routes+="ip route add 10.244.$n.0/24 via ${hosts[n]}"$'\n'; done
  tar -C artifacts/runtime -ch . | on "$1" tar -C /usr/local/bin --no-overwrite-dir -x
  on "$1" sh -eu <<END
chmod 755 /usr/local/bin/*
mkdir -p /etc/containerd /etc/cni/net.d
cat >/etc/containerd/config.toml <<'E'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE"
restrict_oom_score_adj = true
enable_unprivileged_ports = true
cni.bin_dir = "/usr/local/bin"
containerd.runtimes.runc = {runtime_type = "io.containerd.runc.v2", options = {SystemdCgroup = true}}
E
echo '{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.$1.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}' >/etc/cni/net.d/10-pods.conflist
printf '[Service]\\nType=notify\\nExecStart=/usr/local/bin/containerd\\nDelegate=yes\\nKillMode=process\\n' >/etc/systemd/system/containerd.service
cat >/etc/systemd/system/kubelet.service <<'E'
[Unit]
StartLimitIntervalSec=0
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config /var/lib/kubelet/config.yaml --kubeconfig /etc/kubernetes/kubelet.conf --bootstrap-kubeconfig /etc/kubernetes/bootstrap-kubelet.conf \$KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=1
E
sysctl -qw net.ipv4.ip_forward=1
$routes
$(cat container-host.sh)
systemctl daemon-reload
systemctl start containerd
END
}

prepare() {
  local image folders=(images/all)
  (($1 > 2)) || folders+=(images/control-plane)
  tar -C artifacts/kubernetes -ch . | on "$1" "sh -c 'mkdir -p /opt/k && tar -C /opt/k -x && chmod 755 /opt/k/*'" &
  local sending=$!
  runtime "$1"
  for image in $(find "${folders[@]}" -type l); do on "$1" ctr -n k8s.io images import - <"$image" >/dev/null; done
  wait $sending
  on "$1" mv '/opt/k/*' /usr/local/bin
}

join() {
  local role=()
  (($1 > 2)) || role=(--control-plane --certificate-key "$certificate_key" --apiserver-advertise-address "${hosts[$1]}")
  on "$1" kubeadm join "${hosts[0]}:6443" --token $token --discovery-token-unsafe-skip-ca-verification --skip-phases preflight "${role[@]}"
}

first() {
  prepare 0
  on 0 "sh -c 'cat >/root/kubeadm.yaml && kubeadm init --config /root/kubeadm.yaml --upload-certs'" <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: $token}]
certificateKey: "$certificate_key"
localAPIEndpoint: {advertiseAddress: ${hosts[0]}}
skipPhases: [preflight]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$KUBERNETES
controlPlaneEndpoint: ${hosts[0]}:6443
encryptionAlgorithm: ECDSA-P256
networking: {podSubnet: 10.244.0.0/16}
etcd: {local: {imageTag: $ETCD-0}}
dns: {imageTag: v$COREDNS}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
END
}

# The others are prepared while the first starts.
begin() { if (($1 == 0)); then first; else prepare "$1"; fi; }
together begin "${!hosts[@]}"
# Control planes that join together get in each other's way, and take longer than in turn.
together join $(seq 3 $(($# - 1))) &
workers=$!
join 1
join 2
wait $workers
on 0 cat /etc/kubernetes/admin.conf >kubeconfig
