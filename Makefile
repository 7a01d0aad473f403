export CGO_ENABLED := 0
# With the same flags everywhere, the program, the tests and the linter compile each package once between them.
# The linker would drop the debugging data anyway.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false

# The versions of make test, with the default one last, and those that the full bundle adds.
# make test upgrades between the first two, because each version from 1.35 on takes minutes to build.
KUBERNETES := 1.33.4 1.34.3 1.37.3
OTHER_KUBERNETES := 1.31.4 1.32.3 1.35.12 1.36.8
# The releases between which e2e-rke2 upgrades.
RKE2 := 1.33.13+rke2r2 1.34.10+rke2r1

# The packages whose tests run in the simulator.
SIMULATED := test/sim test/planner test/commands test/toy
# The simulator's flags: under the race detector, which is several times slower, and for seeds that no run has used.
SIM_RACE_FLAGS := -seeds 50
SIM_FRESH_FLAGS := -fresh

FUZZTIME ?= 20s
# What bench times. released-plain and released-kubeadm are the last release.
INSTALLERS ?= baseline,plain,local,kubeadm

# RUN picks end-to-end tests, as in: make e2e RUN=TestHighlyAvailable/drift
RUN ?=
# TIER is quick, full or exhaustive. Each test says in which it runs.
TIER ?= quick
# The linter runs vet.
GO_TEST = go test -vet=off -ldflags=-w
# The race detector needs cgo. The tags keep the name and user lookups of the program, which is built without it.
RACE_TEST = env CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(GO_TEST) -race -tags netgo,osusergo -timeout 30m
# The scripts that say which shell they are for. Most of the others are parts that slipway joins into one script.
SHELL_SCRIPTS = $$(git grep -lE '^(\#!.*sh$$|\# shellcheck shell=)' -- ':!*testdata*' ':!*.go' ':!*.md')
BUILD_LIVE = $(GO_TEST) -c -tags e2e,live -o bin/live.test ./test/live
# $(call packages-with,TEXT) lists the packages under internal whose tests contain the text.
packages-with = $$(git grep -lF '$(1)' -- 'internal/*_test.go' | sed 's|^|./|; s|/[^/]*$$||' | sort -u)

.PHONY: build bundle release govulncheck demo clean bench
.PHONY: test test-full test-exhaustive test-list test-install lint unit sim sim-fresh mutants sweeps fuzz
.PHONY: faults safety guests conformance e2e e2e-hetzner e2e-linode e2e-aws e2e-rke2
.PHONY: runner prepare test-tools test-bundle test-hosts test-programs full-bundle released-program controllers packages
.PHONY: guest-images conformance-suite

build:
	go build -ldflags='-s -w' -o bin/slipway ./cmd/slipway

bundle:
	VERSIONS="$(VERSIONS)" scripts/bundle

# With a tag on this commit, that is the version. Nothing is published.
release:
	"$$(scripts/tool goreleaser)" release --clean --parallelism 1 $$(git describe --tags --exact-match >/dev/null 2>&1 || echo --snapshot)

# It asks Go's vulnerability database, so it is no part of the sealed tests.
govulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 ./...

demo:
	@scripts/demo

# The runner makes prepare first, since only that needs the network. The checks themselves run sealed off from it.
test: runner
	bin/runner -tier quick -targets 'lint unit sim' -read-docs unit

test-full: runner
	bin/runner -tier full -resume -targets 'lint unit sim sim-fresh' -read-docs unit

test-exhaustive: runner
	bin/runner -tier exhaustive -resume -targets 'lint unit sim sim-fresh mutants sweeps fuzz' -read-docs unit

test-list: runner
	bin/runner -list

test-install: runner
	bin/runner -v -tier exhaustive -run '^TestInstall$$'

# The linter's cache holds absolute paths. In one that checkouts share, it looks for //nolint in another checkout's files.
lint:
	go mod download
	linter=$$(scripts/linter) && scripts/sealed env GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" "$$linter" run
	shellcheck=$$(scripts/tool shellcheck) && "$$shellcheck" --external-sources $(SHELL_SCRIPTS)

unit: test-tools test-programs
	scripts/sealed $(RACE_TEST) $$(go list ./... | grep -vxF $(addprefix -e slipway/,$(SIMULATED)))

sim: test-tools test-programs
	scripts/sealed $(GO_TEST) $(addprefix ./,$(SIMULATED))
	scripts/sealed $(RACE_TEST) ./test/sim -run '^TestSimulation$$' $(SIM_RACE_FLAGS)

sim-fresh: test-tools test-programs
	scripts/sealed $(GO_TEST) ./test/sim -count 1 $(SIM_FRESH_FLAGS)

mutants: test-tools test-programs
	scripts/sealed $(GO_TEST) -timeout 1h -v ./test/mutants -mutants

# A fault at every call to each cloud, and more draws of each property.
sweeps: test-tools test-programs
	scripts/sealed $(GO_TEST) -timeout 90m $(call packages-with,var full = flag.Bool) -full
	scripts/sealed $(GO_TEST) -timeout 90m $(call packages-with,pgregory.net/rapid) -rapid.checks 200

# Go fuzzes one target at a time.
fuzz: test-tools test-programs
	git grep -o '^func Fuzz[A-Za-z]*' | sed 's|/[^/]*:func||' | while read -r package target; do \
		scripts/sealed $(GO_TEST) "./$$package" -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) || exit; done

faults: runner
	bin/runner -v -tier exhaustive -run '^TestFaults$$/$(RUN)'

safety: runner
	bin/runner -v -tier exhaustive -run '^TestSafety$(RUN)'

guests: runner
	bin/runner -v -tier exhaustive -run '^TestGuest$(RUN)'

conformance: runner
	bin/runner -v -tier exhaustive -run '^TestConformance$$/$(RUN)'

e2e: runner
	bin/runner -v -tier $(TIER) -run '$(RUN)'

# These use a real account, outside the seal, and cost money. PLACE is a location or region.
# There is no timeout, which would end the test without its cleanup.
e2e-hetzner e2e-linode e2e-aws: build
	$(BUILD_LIVE)
	SLIPWAY_BINARY="$(CURDIR)/bin/slipway" bin/live.test -test.v -spend-money-on $(@:e2e-%=%) -place '$(PLACE)'

# Only the download needs the internet.
e2e-rke2: prepare
	for release in $(RKE2); do \
		sed -e "s/^  version: .*/  version: $$release/" -e '/^addons:/,$$d' -e '/sshKeys:/d' examples/rke2.yaml | \
		SLIPWAY_BUNDLE= bin/slipway bundle -f - --out dist/bundle-rke2 || exit; done
	scripts/e2e -tier exhaustive -test.timeout 3h -test.run '^TestRKE2Example$$' -rke2-bundle "$(CURDIR)/dist/bundle-rke2" -rke2-releases '$(RKE2)'

bench: prepare released-program
	scripts/e2e -test.timeout 1h -test.run '^$$' -test.bench . -test.benchtime 5x -installers '$(INSTALLERS)'

clean:
	rm -rf bin dist

runner:
	go build -o bin/runner ./test/runner

# Downloads and compiling overlap. What takes apt's lock or asks for a password goes first.
prepare:
	@scripts/install sealing podman ssh openssl git jq compiler bootstrap seccomp
	@[ "$$(id -u)" = 0 ] || sudo true
	$(MAKE) -j4 test-tools test-bundle test-hosts test-programs

test-tools:
	@scripts/install sealing podman ssh openssl git jq compiler
	@scripts/linter >/dev/null
	@scripts/tool shellcheck >/dev/null
	@scripts/moto >/dev/null
	@scripts/helm >/dev/null

test-bundle:
	VERSIONS="$(KUBERNETES)" scripts/bundle

test-hosts:
	scripts/hosts

# The end-to-end tests run as root. Compiling them here keeps root's files out of the user's Go cache.
test-programs: build
	go mod download
	go list -export -test ./... >/dev/null
	go build -ldflags='-s -w' -tags failpoints -o bin/slipway-failpoints ./cmd/slipway
	go build -ldflags='-s -w' -o bin/rke2 ./test/rke2
	$(GO_TEST) -c -tags e2e -o bin/e2e.test ./test/e2e
	$(BUILD_LIVE)

# The runner makes each of these only for a case that needs it. See test/suite.
full-bundle:
	VERSIONS="$(OTHER_KUBERNETES) $(KUBERNETES)" ETCD=3.5 CONTAINERD=2.3 OUT=dist/bundle-full scripts/bundle

released-program:
	program=$$(scripts/released) && mkdir -p bin && ln -sfn "$$program" bin/slipway-released

controllers:
	folder=$$(scripts/controllers) && mkdir -p bin && ln -sfn "$$folder" bin/controllers

guest-images:
	folder=$$(scripts/guests) && mkdir -p bin && ln -sfn "$$folder" bin/guests

conformance-suite:
	folder=$$(scripts/conformance $(lastword $(KUBERNETES))) && mkdir -p bin && ln -sfn "$$folder" bin/conformance

packages: release
	clone=$$(mktemp -d) && git clone -q "file://$(CURDIR)" "$$clone" && \
		GOBIN="$(CURDIR)/dist/release/go/bin" go install -C "$$clone" ./cmd/slipway && rm -rf "$$clone"
