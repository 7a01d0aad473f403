version: "2"

run:
  build-tags: [e2e, failpoints, live]

linters:
  default: standard
  enable: [depguard, errorlint, misspell, revive, unconvert, unparam]
  settings:
    # The layers of docs/architecture.md.
    depguard:
      rules:
        foundations:
          list-mode: lax
          files: ["**/internal/plan/**", "**/internal/config/**", "**/internal/wait/**", "**/internal/fail/**", "**/internal/redact/**", "**/internal/atomicfile/**", "**/internal/failpoint/**", "!$test"]
          allow: [slipway/internal/fail, slipway/internal/redact]
          deny:
            - {pkg: slipway/internal/, desc: import only other foundations}
        outside-systems:
          list-mode: lax
          files: ["**/internal/host/**", "**/internal/openssh/**", "**/internal/kube/**", "**/internal/etcd/**", "**/internal/pki/**", "**/internal/artifact/**", "**/internal/haproxy/**", "**/internal/s3/**", "!$test"]
          allow: [slipway/internal/fail, slipway/internal/redact, slipway/internal/atomicfile, slipway/internal/config, slipway/internal/wait, slipway/internal/plan, slipway/internal/pki]
          deny:
            - {pkg: slipway/internal/, desc: import only foundations}
        providers:
          list-mode: lax
          files: ["**/internal/infra/**", "!$test"]
          deny:
            - {pkg: slipway/internal/distro, desc: a provider knows only machines}
            - {pkg: slipway/internal/addon, desc: a provider knows only machines}
        distributions:
          list-mode: lax
          files: ["**/internal/distro/**", "**/internal/preflight/**", "**/internal/addon/**", "!$test"]
          deny:
            - {pkg: slipway/internal/infra, desc: this must suit every provider}
            - {pkg: slipway/internal/registry, desc: this must suit every provider}
        below-the-contracts:
          list-mode: lax
          files: ["**/internal/node/**", "**/internal/firstboot/**", "**/internal/cloudchart/**", "**/internal/state/**", "**/internal/backupfile/**", "**/internal/kubeconfig/**", "!$test"]
          deny:
            - {pkg: slipway/internal/infra, desc: that is a layer above}
            - {pkg: slipway/internal/distro, desc: that is a layer above}
            - {pkg: slipway/internal/addon, desc: that is a layer above}
            - {pkg: slipway/internal/registry, desc: that is a layer above}
        use-cases:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/cli/**", "!**/internal/rehearsal/**", "!$test"]
          deny:
            - {pkg: slipway/internal/cluster, desc: that is a layer above}
            - {pkg: slipway/internal/rehearsal, desc: that is a layer above}
            - {pkg: slipway/internal/ui, desc: that is a layer above}
            - {pkg: slipway/internal/cli, desc: that is a layer above}
        registry:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/registry/**", "!**/internal/infra/**", "!**/internal/distro/**", "!$test"]
          allow: [slipway/internal/distro/base]
          deny:
            - {pkg: slipway/internal/infra/, desc: only package registry names a provider}
            - {pkg: slipway/internal/distro/, desc: only package registry names a distribution}
        goroutines:
          list-mode: lax
          files: ["**/internal/**", "!$test"]
          deny:
            - {pkg: golang.org/x/sync/errgroup, desc: wait.Group passes a panic on to the caller}
        helm:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/addon/helm/**", "!$test"]
          deny:
            - {pkg: helm.sh/helm, desc: only addon/helm uses it}
        cloud-sdks:
          list-mode: lax
          files: ["**/internal/**", "!**/internal/infra/hetzner/**", "!**/internal/infra/linode/**", "!**/internal/infra/aws/**", "!**/internal/s3/**", "!$test"]
          deny:
            - {pkg: github.com/hetznercloud, desc: only its driver uses it}
            - {pkg: github.com/linode, desc: only its driver uses it}
            - {pkg: github.com/aws, desc: only its driver uses it}
    # misspell has no locale, so it accepts both British and American spelling.
    misspell:
      ignore-rules: [netwrok] # a typo that the tests make on purpose
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [slipway]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
