.PHONY: lint-ruby

lint: lint-ruby

lint-ruby:
	$(SUDO) lab/install lint
	rubocop --cache false $$(git ls-files '*.rb')
