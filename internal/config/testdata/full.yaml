# Every section, with values that YAML would misread if it chose their types.
apiVersion: slipway/v1
name: full
provider:
  local:
    engine: podman
    subnet: 172.30.0.0/24
    publishPorts: true
kubernetes:
  distribution: plain
  version: 1.34.3
  featureGates:
    ImageVolume: true
    InPlacePodVerticalScaling: false
  extraArgs:
    apiServer:
      --audit-log-maxage: 30
      oidc-username-prefix: a$1b
      oidc-groups-prefix: ${UNSET}
      profiling: false
    controllerManager: {node-eviction-rate: 0.10}
    scheduler: {v: 2}
    etcd: {feature-gates: InitialCorruptCheck=true}
    kubelet: {mode: 0755}
    kubeProxy: {proxy-mode: nftables}
  kubelet:
    kind: KubeletConfiguration
    maxPods: 200
    serializeImagePulls: false
    memoryThrottlingFactor: 0.8
    imageMinimumGCAge: 5m
    evictionHard: {}
    systemReserved: {cpu: 1, memory: 500Mi}
    logging: {verbosity: 3}
  components:
    etcd: v3.6.5
    cni: 1.9.1
  api:
    port: 8443
    names: [API.example.com, "*.k8s.example.com", 192.0.2.7, "FD00:0::10"]
    endpoint: https://api.example.com:443
network:
  pods: 10.2.0.0/16
  services: 10.3.0.0/24
  dnsAddress: 10.3.0.53
  domain: corp.internal
  cni: none
pki:
  algorithm: rsa-2048
  validity: 720h
  subject:
    country: NO
    locality: Tromsø
    unit: Platform
  ca:
    cert: {file: pki/ca.crt}
    key: {env: CA_KEY}
pools:
  - name: cp
    roles: [control-plane, etcd]
    count: 3
  - name: work
    roles:
      - worker
    labels:
      example.com/release: 1.10
      spot: yes
    taints: ["dedicated=batch:NoSchedule", "spot:PreferNoSchedule"]
  - name: spare
    roles: [worker]
    count: 0
state:
  path: ../state
  recipients:
    - age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p
