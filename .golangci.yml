version: "2"

run:
  build-tags: [e2e, failpoints, live]

linters:
  default: standard
  enable: [errorlint, misspell, revive, unconvert, unparam]
  settings:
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
