# RKE2 with its own Cilium, on Rocky Linux at Hetzner. Needs HCLOUD_TOKEN.
apiVersion: slipway/v1
name: lab
provider:
  hetzner:
    location: fsn1
    network: 10.0.0.0/16
    sshKeys: [{file: ~/.ssh/id_ed25519.pub}]
    allow:
      ssh: [203.0.113.0/24] # put your own range here
      ports: [80, 443] # for Traefik, which RKE2 brings from 1.36
kubernetes:
  distribution: rke2
  version: 1.36.3+rke2r1
network: {cni: cilium}
pools:
  - name: cp
    roles: [control-plane, etcd]
    count: 3
    type: cx23
    image: rocky-9
    privateAddresses: [10.0.1.10, 10.0.1.11, 10.0.1.12]
  - {name: work, roles: [worker], count: 1, type: cpx22, image: rocky-9}
  - name: batch
    roles: [worker]
    count: 1
    type: cpx22
    image: rocky-9
    location: nbg1
    labels: {tier: batch}
    taints: ["dedicated=batch:NoSchedule"]
addons:
  - {name: storage, preset: csi}
  - {name: certs, preset: cert-manager}
