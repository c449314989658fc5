# What the last release exported is kept in released/, so that a shallow clone can be checked.

APIDIFF_VERSION = v0.0.0-20261211212107-2c960c75c82f
APIDIFF = $(TOOLS)/apidiff-$(APIDIFF_VERSION)/apidiff
IMPORTABLE = clouds groups inventory logrotate playbooks runner

.PHONY: check-api record-api

check-api: $(APIDIFF)
	@for package in $(IMPORTABLE); do \
		breaks=$$($(APIDIFF) -incompatible released/$$package.api ./$$package) || exit; \
		[ -z "$$breaks" ] || { printf '%s no longer has what was released:\n%s\n' $$package "$$breaks"; exit 1; }; \
	done
	@echo 'The importable packages keep all that was released.'

# Run this in the commit of a release.
record-api: $(APIDIFF)
	for package in $(IMPORTABLE); do GOFLAGS=-trimpath $(APIDIFF) -w released/$$package.api ./$$package || exit; done

$(APIDIFF):
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
