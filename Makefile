export CGO_ENABLED := 0
# With the same flags everywhere, the program, the tests and the linter compile each package once between them.
# The linker would drop the debugging data anyway.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false

# The version that the tests and the demo install, and those that test-full adds.
KUBERNETES := 1.34.3
OLDER_KUBERNETES := 1.31.4 1.32.3 1.33.4
# The releases between which e2e-rke2 upgrades.
RKE2 := 1.33.13+rke2r2 1.34.10+rke2r1

# Each of these prefixes gets a run, and so a timeout, of its own.
LONG_TESTS := TestHighlyAvailable TestBastion TestJoin TestKubeadm TestHetzner \
	TestEtcdTier TestScale TestRotate TestExpired TestBackup$$ TestReboot TestLocalConformance TestAWS TestCloudDay2 TestCloudAccess TestLiveScenario \
	TestControllers TestPresetCharts TestCloudController TestHardenedLogins TestOddHosts TestLinode TestRKE2On TestFaultsOnHosts TestANewWorker TestRehearsedExamples TestRehearsedRKE2

FUZZTIME ?= 20s
# What bench times. released-plain and released-kubeadm are the last release.
INSTALLERS ?= baseline,plain,local,kubeadm

# RUN picks end-to-end tests, as in: make e2e RUN=TestHighlyAvailable/drift
RUN ?= .
E2E = scripts/sealed --root env SLIPWAY_BINARY="$(CURDIR)/bin/slipway" SLIPWAY_BUNDLE="$(CURDIR)/dist/$(1)" \
	SLIPWAY_HELM="$$(scripts/helm)" $(2) bin/e2e.test -test.v -test.timeout 1h -example examples/local.yaml
# The linter runs vet.
GO_TEST = go test -vet=off -ldflags=-w
BUILD_LIVE = $(GO_TEST) -c -tags e2e,live -o bin/live.test ./test/live

.PHONY: build bundle release govulncheck lint test test-full test-install unit fuzz faults safety e2e e2e-hetzner e2e-linode e2e-aws e2e-rke2 bench demo clean prepare test-tools test-bundle full-bundle test-hosts test-programs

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

# Whatever needs the network happens first. The checks themselves run sealed off from it.
test: prepare
	$(MAKE) -j1 -o test-tools -o test-programs -o prepare lint unit e2e

test-full: test fuzz faults test-install
	scripts/sealed $(GO_TEST) -timeout 90m ./internal/infra/hetzner ./internal/infra/linode ./internal/infra/aws -full
	scripts/sealed $(GO_TEST) ./internal/plan -rapid.checks 200
	controllers=$$(scripts/controllers) && for test in $(LONG_TESTS); do \
		$(call E2E,bundle,SLIPWAY_CONTROLLERS="$$controllers") -test.run "^$$test" -full || exit; done
	$(call E2E,bundle-full) -test.run '^(TestUpgrade|TestBackupOnHosts)' -full
	$(call E2E,bundle-full) -test.run '^TestRehearsedChanges$$' -full
	$(MAKE) -o prepare -o full-bundle safety
	$(call E2E,bundle-full) -test.run '^TestRKE2Example$$' -full
	$(call E2E,bundle-full) -test.run '^TestOlderKubernetes$$' -older '$(OLDER_KUBERNETES)'

test-install: prepare release
	clone=$$(mktemp -d) && git clone -q "file://$(CURDIR)" "$$clone" && \
		GOBIN="$(CURDIR)/dist/release/go/bin" go install -C "$$clone" ./cmd/slipway && rm -rf "$$clone"
	$(call E2E,bundle) -test.run '^TestInstall$$' -release dist/release

# The linter's cache holds absolute paths. In one that checkouts share, it looks for //nolint in another checkout's files.
lint:
	go mod download
	linter=$$(scripts/linter) && scripts/sealed env GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" "$$linter" run

unit: test-tools test-programs
	scripts/sealed $(GO_TEST) ./...

# Go fuzzes one target at a time.
fuzz: test-tools test-programs
	git grep -o '^func Fuzz[A-Za-z]*' | sed 's|/[^/]*:func||' | while read -r package target; do \
		scripts/sealed $(GO_TEST) "./$$package" -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) || exit; done

faults: prepare full-bundle
	$(call E2E,bundle-full) -test.timeout 8h -test.run '^TestFaults$$/$(RUN)' -full

safety: prepare full-bundle
	released=$$(scripts/released) && \
		$(call E2E,bundle-full,SLIPWAY_RELEASED="$$released") -test.timeout 3h -test.run '^TestSafety$(RUN)' -full

e2e: prepare
	$(call E2E,bundle) -test.run '$(RUN)'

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
	$(call E2E,bundle) -test.timeout 3h -test.run '^TestRKE2Example$$' -full -rke2-bundle "$(CURDIR)/dist/bundle-rke2" -rke2-releases '$(RKE2)'

bench: prepare
	released=$$(scripts/released) && $(call E2E,bundle,SLIPWAY_RELEASED="$$released") \
		-test.timeout 1h -test.run '^$$' -test.bench . -test.benchtime 5x -installers '$(INSTALLERS)'

clean:
	rm -rf bin dist

# Downloads and compiling overlap. What takes apt's lock or asks for a password goes first.
prepare:
	@scripts/install sealing podman ssh openssl git bootstrap
	@[ "$$(id -u)" = 0 ] || sudo true
	$(MAKE) -j4 test-tools test-bundle test-hosts test-programs

test-tools:
	@scripts/install sealing podman ssh openssl git
	@scripts/linter >/dev/null
	@scripts/moto >/dev/null
	@scripts/helm >/dev/null

test-bundle:
	VERSIONS=$(KUBERNETES) scripts/bundle

full-bundle:
	VERSIONS="$(OLDER_KUBERNETES) $(KUBERNETES)" ETCD="3.5 3.6" OUT=dist/bundle-full scripts/bundle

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
