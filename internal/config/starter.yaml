# `slipway plan` shows what this file would change, and `slipway apply` does it.
# `slipway schema` describes every key. Remove "# " from a setting to use it.
apiVersion: slipway/v1
name: NAME

# The machines are Docker or Podman containers on this computer.
provider:
  local: {}

# For high availability, make this pool [control-plane, etcd] with a count of 3, and add workers.
pools:
  - name: node
    roles: [control-plane, etcd, worker]
    count: 1
#   - name: work
#     roles: [worker]
#     count: 2
#     labels: {tier: general}

# kubernetes:
#   version: 1.34
#   extraArgs:
#     apiServer: {event-ttl: 2h}
#   kubelet: {maxPods: 110}

# network:
#   pods: 10.244.0.0/16
#   services: 10.96.0.0/16
#   cni: builtin

# pki:
#   algorithm: ecdsa-p256
#   validity: 8760h

# state:
#   path: .slipway
