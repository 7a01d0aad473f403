# Three control planes behind a load balancer, two public workers, and a private one behind a bastion.
apiVersion: slipway/v1
name: lab
provider:
  aws:
    region: eu-west-1
    tags: {team: platform}
    allow:
      ssh: [203.0.113.0/24] # put your own range here
      api: [203.0.113.0/24]
      ports: [80, 443]
pools:
  - {name: cp, roles: [control-plane, etcd], count: 3, type: t3.medium}
  - {name: work, roles: [worker], count: 2, type: m7i.large, image: ubuntu-24.04, disk: 80}
  - {name: batch, roles: [worker], count: 1, type: t3.medium, location: eu-west-1b, private: true}
