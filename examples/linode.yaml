# Three control planes behind a NodeBalancer, and three workers. Set LINODE_TOKEN first.
apiVersion: slipway/v1
name: shop
provider:
  linode:
    region: us-ord
    tags: [shop]
    sshKeys: [{file: ~/.ssh/id_ed25519.pub}]
    allow:
      ssh: [203.0.113.0/24] # put your own range here
      api: [203.0.113.0/24]
      ports: [80, 443]
kubernetes:
  distribution: kubeadm
pools:
  - {name: cp, roles: [control-plane, etcd], count: 3, type: g6-standard-2}
  - {name: work, roles: [worker], count: 3, type: g6-standard-4}
