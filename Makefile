# make demo | lab | test | lint. README.md says what each needs.

ENGINE ?= puppet
VERSION ?= $(shell git describe --always --dirty --tags --long 2>/dev/null || echo unknown)
BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
LINTER_VERSION = v2.15.0
TOOLS = $(shell go env GOPATH)/bridge-tools
LINTER = $(TOOLS)/golangci-lint-$(LINTER_VERSION)/golangci-lint
USER_ID = $(shell id -u)
# go test -exec runs this with no shell, so make fills in the PATH, and the quotes hold the whole word.
SUDO = $(if $(filter 0,$(USER_ID)),,sudo --preserve-env env "PATH=$(PATH):/usr/sbin")
# Many lab tests wait for a timeout, so more run at once than there are cores. The race detector leaves less room.
PARALLEL = $(if $(RACE),4,7)
LONG_TESTS = $(shell grep '^Test' lab/long-tests | paste -sd '|')

.PHONY: build demo lab test test-unit test-lab test-long lint install-lint install-tests need-root

build:
	$(BUILD) -o bin/bridge ./cmd/bridge

need-root:
	@echo "The lab needs root$(if $(SUDO), and will ask sudo for it): it installs packages and makes namespaces."

demo lab: need-root build
	@$(SUDO) lab/install $(ENGINE)
	@go build -trimpath -o bin/demo ./lab/demo
	@$(SUDO) bin/demo -engine $(ENGINE) $(if $(filter lab,$@),-shell)

test: need-root
	$(SUDO) lab/install test
	$(MAKE) test-unit test-lab SKIP='$(LONG_TESTS)'

# The lab tests that make test leaves out.
test-long: need-root
	$(SUDO) lab/install test
	$(MAKE) test-lab RUN='$(LONG_TESTS)' PARALLEL=4

# The race detector would otherwise sleep for a second at the end of each package.
test-unit:
	GORACE=atexit_sleep_ms=0 go test -race ./...

# RUN=TestName chooses tests, and SKIP=TestName leaves some out. They test the binary
# that is shipped, or with RACE=1 a slower one that has the race detector.
test-lab: build
	$(if $(RACE),go build -race -o bin/bridge-race ./cmd/bridge)
	go test $(if $(RACE),-race) -tags lab -exec '$(SUDO) env BRIDGE=$(CURDIR)/bin/bridge$(if $(RACE),-race)' -count 1 -parallel $(PARALLEL) -timeout 40m -run '$(RUN)' -skip '$(SKIP)' ./lab/e2e ./internal/action/salt $(TESTFLAGS)

# Each target installs what it needs. These two let CI do that ahead of time.
install-lint:
	$(SUDO) lab/install lint

install-tests:
	$(SUDO) lab/install test
	$(SUDO) lab/real-openstack install

lint: install-lint $(LINTER)
	go vet -tags lab,openstack,soak ./...
	$(LINTER) run
	shellcheck $$(git grep -lE '^(#!.*/(ba)?sh|# shellcheck shell=)' -- ':!*.go' ':!*.md' ':!*.txtar')

$(LINTER):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

-include mk/*.mk
