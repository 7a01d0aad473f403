package kubeadm

import (
	"slipway/internal/distro/base"
	"slipway/internal/node"
)

// patchesDir holds what kubeadm lays over the manifests that it writes.
const patchesDir = configDir + "/patches"

// etcdGuardPatch mounts the guard's link into etcd's pod. A static pod can run no check on the host, but neither the
// kubelet nor the runtime starts a container whose mount is a dangling link.
func etcdGuardPatch() node.File {
	return node.Text(patchesDir+"/etcd+strategic.yaml", base.Header+`spec:
  containers:
    - name: etcd
      volumeMounts:
        - {name: data-last-run-on, mountPath: /run/slipway/etcd-data, readOnly: true}
  volumes:
    - name: data-last-run-on
      hostPath: {path: `+node.DataLink+`, type: File}
`)
}
