# Three control planes behind a load balancer, two public workers and one private one. Needs HCLOUD_TOKEN.
apiVersion: slipway/v1
name: lab
provider:
  hetzner:
    location: fsn1
    labels: {team: platform}
    sshKeys: [{file: ~/.ssh/id_ed25519.pub}]
    allow:
      ssh: [203.0.113.0/24] # put your own range here
      ports: [80, 443]
pools:
  - {name: cp, roles: [control-plane, etcd], count: 3, type: cx23}
  - {name: work, roles: [worker], count: 2, type: cpx22, image: ubuntu-24.04}
  - {name: batch, roles: [worker], count: 1, type: cx33, location: nbg1, private: true}
