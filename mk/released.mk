# What the last release exported is kept in released/, so that a shallow clone can be checked.

APIDIFF_VERSION = v0.0.0-20261211212107-2c960c75c82f
APIDIFF = $(TOOLS)/apidiff-$(APIDIFF_VERSION)/apidiff
IMPORTABLE = clouds groups inventory logrotate playbooks runner

.PHONY: check-api record-api test-upgrade

check-api: $(APIDIFF)
	@for package in $(IMPORTABLE); do \
		breaks=$$($(APIDIFF) -incompatible released/$$package.api ./$$package) || exit; \
		[ -z "$$breaks" ] || { printf '%s no longer has what was released:\n%s\n' $$package "$$breaks"; exit 1; }; \
	done
	@echo 'The importable packages keep all that was released.'
	released/check-example

# Run this in the commit of a release.
record-api: $(APIDIFF)
	for package in $(IMPORTABLE); do GOFLAGS=-trimpath $(APIDIFF) -w released/$$package.api ./$$package || exit; done
	git rev-parse HEAD >>released/commits

# This builds every release, so it needs commits that a shallow clone lacks.
test-upgrade: need-root build $(addprefix bin/released/,$(shell cat released/commits))
	$(SUDO) lab/install test
	go test -tags lab -exec '$(SUDO) env BRIDGE=$(CURDIR)/bin/bridge' -count 1 -parallel 4 -timeout 30m -run '^TestUpgrade' $(TESTFLAGS) ./lab/e2e -released $(CURDIR)/bin/released

bin/released/%:
	@git cat-file -e $* || { echo 'This clone lacks the release $*; run git fetch --unshallow.'; exit 1; }
	source=$$(mktemp -d) && trap 'rm -rf "$$source"' EXIT && git archive $* | tar -xC "$$source" && \
		CGO_ENABLED=0 go build -C "$$source" -trimpath -o $(CURDIR)/$@ ./cmd/bridge

$(APIDIFF):
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
