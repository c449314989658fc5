.PHONY: test-hosts test-puppet8 test-systemd

# The contract suite and a real apply, on each kind of host in docs/hosts.md.
# KIND=busybox chooses one.
test-hosts: need-root build
	$(SUDO) lab/install hosts
	go test -tags lab -exec '$(SUDO) env BRIDGE=$(CURDIR)/bin/bridge' -count 1 -parallel 4 -timeout 40m -run 'TestOtherHosts/$(KIND)' $(TESTFLAGS) ./lab/e2e -hosts

# The Puppet master's cases, with Debian 13's Puppet 8 on the hosts and on the bastion.
test-puppet8: need-root build
	$(SUDO) lab/install test debian13
	go test -tags lab -exec '$(SUDO) env BRIDGE=$(CURDIR)/bin/bridge' -count 1 -parallel 4 -timeout 40m -run 'PuppetMasterCases/$(RUN)' $(TESTFLAGS) ./lab/e2e -puppet-image /opt/bridge-lab/debian13/root

# The package and its timer, on an emulated amd64 machine with systemd and SELinux.
test-systemd: need-root dist-amd64
	$(SUDO) lab/install systemd
	CGO_ENABLED=0 go test -tags lab -exec '$(SUDO) env BRIDGE_DIST=$(CURDIR)/dist' -count 1 -timeout 60m $(TESTFLAGS) ./lab/systemd
