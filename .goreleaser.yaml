version: 2
project_name: slipway
dist: dist/release

builds:
  - main: ./cmd/slipway
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    # The version is the one that Go reads from Git.
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - files: [LICENSE, README.md, CHANGELOG.md, docs, examples]
    format_overrides:
      - {goos: windows, formats: [zip]}

nfpms:
  - formats: [deb]
    description: Create a Kubernetes cluster from one file, and operate it
    maintainer: The slipway authors
    license: Apache-2.0
    section: admin
    suggests: [podman]
    contents:
      - {src: LICENSE, dst: /usr/share/doc/slipway/copyright}

release:
  disable: true
