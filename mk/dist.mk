# make dist | deb | install | docs

PREFIX ?= /usr/local
NATIVE := $(shell go env GOHOSTARCH)
# Later releases of nfpm need a later Go than go.mod names.
NFPM_VERSION = v2.46.3
NFPM = $(TOOLS)/nfpm-$(NFPM_VERSION)/nfpm
SAMPLE = internal/site/config/sample

# The commit's time dates the man pages and the package, so a rebuild gives the same bytes.
COMMIT_TIME = $(shell git log -1 --format=%ct 2>/dev/null || date +%s)
# A release's tag, or else a version below any release that grows with each commit.
DEB_VERSION = $(if $(filter v%,$(VERSION)),$(subst -,+,$(VERSION:v%=%)),0~$(COMMIT_TIME)+$(subst -,+,$(VERSION)))

# $(call generate,DIR,BINARY) writes the units, man pages and completions.
generate = rm -rf $1 && SOURCE_DATE_EPOCH=$(COMMIT_TIME) bin/bridge generate package $1 $2 $(SAMPLE)/bridge.yaml && gzip -9n $1/man/*.1

.PHONY: dist deb dist-files install docs

dist: dist-amd64 dist-arm64
	cd dist && sha256sum bridge* >SHA256SUMS

# The package for this machine alone.
deb: dist-$(NATIVE)

dist-files: build
	$(call generate,bin/package,/usr/local/bin/bridge)

dist-%: dist-files $(NFPM)
	GOOS=linux GOARCH=$* $(BUILD) -o dist/bridge-linux-$* ./cmd/bridge
	rm -f dist/bridge_*_$*.deb dist/SHA256SUMS
	ARCH=$* VERSION='$(DEB_VERSION)' SOURCE_DATE_EPOCH=$(COMMIT_TIME) $(NFPM) package --config packaging/nfpm.yaml --packager deb --target dist

$(NFPM):
	GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

# It builds as you, and asks sudo only if you may not write to the destination.
INSTALL_ROOT = $(DESTDIR)$(PREFIX)
INSTALL = $(if $(shell mkdir -p '$(INSTALL_ROOT)' 2>/dev/null && test -w '$(INSTALL_ROOT)' && echo writable),,$(SUDO)) install -D

install: build
	$(call generate,bin/install,'$(PREFIX)/bin/bridge')
	$(INSTALL) -m 755 bin/bridge '$(INSTALL_ROOT)/bin/bridge'
	$(INSTALL) -m 644 -t '$(INSTALL_ROOT)/lib/systemd/system' bin/install/systemd/*
	$(INSTALL) -m 644 -t '$(INSTALL_ROOT)/share/man/man1' bin/install/man/*
	$(INSTALL) -m 644 bin/install/bridge.bash '$(INSTALL_ROOT)/share/bash-completion/completions/bridge'
	$(INSTALL) -m 644 bin/install/bridge.zsh '$(INSTALL_ROOT)/share/zsh/site-functions/_bridge'
	$(INSTALL) -m 644 bin/install/bridge.fish '$(INSTALL_ROOT)/share/fish/vendor_completions.d/bridge.fish'
	@echo 'Installed $(PREFIX)/bin/bridge. On a new bastion, sudo bridge init writes /etc/bridge.'

docs: build
	bin/bridge generate reference >docs/commands.md

# TestPackage and TestTutorial install the package, and the lab has no network to build it with.
test-lab: $(if $(RUN),$(if $(findstring Package,$(RUN))$(findstring Tutorial,$(RUN)),deb),deb)
