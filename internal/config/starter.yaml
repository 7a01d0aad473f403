{{with .Schema -}}
# yaml-language-server: $schema={{.}}
{{end -}}
# `slipway plan` shows what this file would change, and `slipway apply` does it.
# `slipway schema` describes every key. Remove "# " from a setting to use it.
apiVersion: slipway/v1
name: {{text .Name}}

{{if eq .Provider "local" -}}
# The machines are Docker or Podman containers on this computer.
provider:
  local: {}
{{- else if eq .Provider "ssh" -}}
# The machines are your own. slipway logs in as ssh would, as root or as a user who may use sudo.
provider:
  ssh:
{{- with .User}}
    user: {{text .}}
{{- else}}
#     user: root
{{- end}}
{{- with .Key}}
    key: {{text .}}
{{- else}}
#     key: ~/.ssh/id_ed25519
{{- end}}
{{- with .Bastion}}
    bastion: {{login .}}
{{- else}}
#     bastion: {address: bastion.example.com}
{{- end}}
{{- else -}}
# slipway makes the machines, which cost money; the plan shows the price. It needs {{.Cloud.Credentials}}.
provider:
  {{.Provider}}:
    {{.Cloud.Place}}
#     sshKeys: [{file: ~/.ssh/id_ed25519.pub}] # recover needs one
#     allow: {ssh: [203.0.113.0/24], api: [203.0.113.0/24]} # open to all otherwise
{{- end}}

{{if not .Workers -}}
# For high availability, make this pool [control-plane, etcd] with three nodes, and add workers.
{{end -}}
pools:
{{- range .Pools}}
  - name: {{.Name}}
    roles: [{{.Roles}}]
{{- if .Hosts}}
    hosts:
{{- range .Hosts}}
      - {{login .}}
{{- end}}
{{- else}}
    count: {{.Count}}
{{- end}}
{{- end}}
{{- if and (not .Workers) (ne .Provider "ssh")}}
#   - name: work
#     roles: [worker]
#     count: 2
{{- end}}
#     labels: {tier: general}

kubernetes:
  distribution: {{.Distribution}}
#   version: 1.37
#   extraArgs:
#     apiServer: {event-ttl: 2h}
#   kubelet: {maxPods: 110}

# network:
#   pods: 10.244.0.0/16
#   services: 10.96.0.0/16

# pki:
#   algorithm: ecdsa-p256
#   validity: 8760h

# state:
#   path: .slipway
