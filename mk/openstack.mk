.PHONY: test-openstack

# Tests against a real Keystone, Nova, Neutron and Glance. RUN=TestName chooses
# tests. OSLAB_DIR=DIR reuses the cloud of `lab/real-openstack up DIR`.
test-openstack: need-root build
	$(SUDO) lab/real-openstack install
	go test -tags openstack -exec '$(SUDO) env BRIDGE=$(CURDIR)/bin/bridge OSLAB_DIR=$(if $(OSLAB_DIR),$(abspath $(OSLAB_DIR))) $(CURDIR)/lab/real-openstack with' \
		-count 1 -timeout 40m -run '$(RUN)' $(TESTFLAGS) ./lab/openstack
