version: "2"

run:
  build-tags: [e2e, failpoints, live]

linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, misspell, revive, unconvert, unparam]
  settings:
    # The layers of docs/architecture.md.
    depguard:
      rules:
        foundations:
          list-mode: lax
          files: ["**/internal/plan/**", "**/internal/config/**", "**/internal/wait/**", "**/internal/fail/**", "**/internal/redact/**", "**/internal/atomicfile/**", "**/internal/failpoint/**", "!$test"]
          allow: [slipway/internal/fail, slipway/internal/redact, slipway/internal/wait]
          deny:
            - {pkg: slipway/internal/, desc: import only other foundations}
        outside-systems:
          list-mode: lax
          files: ["**/internal/host/**", "**/internal/openssh/**", "**/internal/kube/**", "**/internal/etcd/**", "**/internal/pki/**", "**/internal/artifact/**", "**/internal/haproxy/**", "**/internal/s3/**", "!$test"]
          allow: [slipway/internal/fail, slipway/internal/redact, slipway/internal/atomicfile, slipway/internal/config, slipway/internal/wait, slipway/internal/plan, slipway/internal/pki, slipway/internal/kubeobj, slipway/internal/hostinfo]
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
          files: ["**/internal/node/**", "**/internal/firstboot/**", "**/internal/cloudchart/**", "**/internal/state/**", "**/internal/backupfile/**", "**/internal/backupstore/**", "**/internal/kubeconfig/**", "!$test"]
          deny:
            - {pkg: slipway/internal/infra, desc: that is a layer above}
            - {pkg: slipway/internal/distro, desc: that is a layer above}
            - {pkg: slipway/internal/addon, desc: that is a layer above}
            - {pkg: slipway/internal/registry, desc: that is a layer above}
        # The planner is a function of its inputs, so it imports no client. forbidigo, below, covers the I/O in what it may import.
        planning:
          list-mode: strict
          files:
            - "**/internal/model/**"
            - "**/internal/lifecycle/**"
            - "**/internal/reconcile/**"
            - "!$test"
          allow:
            - cmp$
            - context$
            - crypto/sha256$
            - encoding/binary$
            - encoding/json$
            - errors$
            - fmt$
            - io$
            - maps$
            - net$
            - net/netip$
            - path$
            - slices$
            - strconv$
            - strings$
            - time$
            - slipway/internal/artifact$
            - slipway/internal/config$
            - slipway/internal/distro$
            - slipway/internal/distro/base$
            - slipway/internal/fail$
            - slipway/internal/hostinfo$
            - slipway/internal/infra$
            - slipway/internal/kubeobj$
            - slipway/internal/lifecycle$
            - slipway/internal/model$
            - slipway/internal/node$
            - slipway/internal/pki$
            - slipway/internal/plan$
            - slipway/internal/preflight$
            - slipway/internal/record$
            - slipway/internal/redact$
        values:
          list-mode: lax
          files:
            - "**/internal/kubeobj/**"
            - "**/internal/hostinfo/**"
            - "!$test"
          allow: [slipway/internal/config, slipway/internal/fail, slipway/internal/plan, slipway/internal/redact]
          deny:
            - {pkg: slipway/internal/, desc: import only foundations}
            - {pkg: k8s.io/client-go, desc: these packages do no I/O}
            - {pkg: net$, desc: these packages do no I/O}
            - {pkg: net/http, desc: these packages do no I/O}
            - {pkg: os, desc: these packages do no I/O}
        # Each of the next rules names one layer, and leaves out of its files the packages that may import it.
        record-and-remote:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/{cli,rehearsal,cluster}/**"
            - "!**/internal/{apply,report,ops}/**"
            - "!**/internal/{observe,rollout,attach}/**"
            - "!**/internal/{quorum,health,supply,replica,backup,addon/catalog}/**"
            - "!**/internal/{model,lifecycle,reconcile}/**"
            - "!$test"
          deny:
            - {pkg: slipway/internal/record, desc: that is a layer above}
            - {pkg: slipway/internal/remote, desc: that is a layer above}
        model:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/{cli,rehearsal,cluster}/**"
            - "!**/internal/{apply,report,ops}/**"
            - "!**/internal/{observe,rollout,attach}/**"
            - "!**/internal/{quorum,health,supply,replica,backup,addon/catalog}/**"
            - "!**/internal/{lifecycle,reconcile}/**"
            - "!$test"
          deny:
            - {pkg: slipway/internal/model, desc: that is a layer above}
        lifecycle:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/{cli,rehearsal,cluster}/**"
            - "!**/internal/{apply,report,ops}/**"
            - "!**/internal/{observe,rollout,attach}/**"
            - "!**/internal/{quorum,health,supply,replica,backup,addon/catalog}/**"
            - "!**/internal/{reconcile}/**"
            - "!$test"
          deny:
            - {pkg: slipway/internal/lifecycle, desc: that is a layer above}
        services:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/{cli,rehearsal,cluster}/**"
            - "!**/internal/{apply,report,ops}/**"
            - "!**/internal/{observe,rollout,attach}/**"
            - "!$test"
          deny:
            - {pkg: slipway/internal/quorum, desc: that is a layer above}
            - {pkg: slipway/internal/health, desc: that is a layer above}
            - {pkg: slipway/internal/smoke, desc: that is a layer above}
            - {pkg: slipway/internal/supply, desc: that is a layer above}
            - {pkg: slipway/internal/replica, desc: that is a layer above}
            - {pkg: "slipway/internal/backup$", desc: that is a layer above}
            - {pkg: slipway/internal/addon/catalog, desc: that is a layer above}
        observe:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/{cli,rehearsal,cluster}/**"
            - "!**/internal/{apply,report,ops}/**"
            - "!**/internal/{rollout}/**"
            - "!$test"
          deny:
            - {pkg: slipway/internal/observe, desc: that is a layer above}
        reconcile:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/{cli,rehearsal,cluster}/**"
            - "!**/internal/{apply,report,ops}/**"
            - "!**/internal/{attach}/**"
            - "!$test"
          deny:
            - {pkg: slipway/internal/reconcile, desc: that is a layer above}
        runners:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/{cli,rehearsal,cluster}/**"
            - "!**/internal/{apply,report,ops}/**"
            - "!$test"
          deny:
            - {pkg: slipway/internal/rollout, desc: that is a layer above}
            - {pkg: slipway/internal/attach, desc: that is a layer above}
        commands:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/{cli,rehearsal,cluster}/**"
            - "!**/internal/{apply,report,ops}/**"
            - "!$test"
          deny:
            - {pkg: slipway/internal/apply, desc: that is a layer above}
            - {pkg: slipway/internal/report, desc: that is a layer above}
            - {pkg: slipway/internal/ops, desc: that is a layer above}
        # Package ops is what the commands share. It imports none of them.
        ops:
          list-mode: lax
          files: ["**/internal/ops/*.go", "!$test"]
          deny:
            - {pkg: slipway/internal/ops/, desc: that is a layer above}
            - {pkg: slipway/internal/apply, desc: that is a layer above}
            - {pkg: slipway/internal/report, desc: that is a layer above}
        apply-and-report:
          list-mode: lax
          files: ["**/internal/{apply,report}/**", "!$test"]
          deny:
            - {pkg: slipway/internal/ops/, desc: that is a layer above}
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
    # The I/O that the planning packages could reach through their imports. The exclusion below confines this to them.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^record\.(New)?Store\b
          msg: the planner describes changes to the state as a record.Patch
        - pattern: ^infra\.(Provider|Observation|Store|Connector|ConnPool|User)\b
          msg: the planner is given an infra.Layout and infra.Changes
        - pattern: ^artifact\.(Source|Fallback|(New)?(Downloads|ChartCache|Packer)|(Open|Write|AddTo)?Bundle|Candidates|Describe|WriteImage)\b
          msg: the planner names artifacts, and package supply fetches them
        - pattern: ^node\.(Installer|Uploader|Claim\.Acquire|Packages\.Install)\b
          msg: only a runner changes a machine
        - pattern: ^node\.(Observe|Read\w+|SwapCopy|Uninstall|Log|Started|AllowLogin|RevokeLogin|Pause|Unpause|Paused|Hostname|Reboot|PodsWithToken)$
          msg: the planner has no connection to a machine
        - pattern: ^pki\.Secrets\.CheckServer$
          msg: the planner opens no connection
        - pattern: ^config\.Load$
          msg: the planner reads no file
        - pattern: ^net\.(Dial|Listen|Lookup|Resolve|DefaultResolver|Interface|File)
          msg: the planner uses package net only to split and join addresses
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: the planner is given the time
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
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: internal/(model|lifecycle|reconcile)/
      - linters: [forbidigo]
        path: _test\.go$

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [slipway]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
