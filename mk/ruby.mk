.PHONY: lint-ruby

lint: lint-ruby

lint-ruby: install-lint
	rubocop --cache false $$(git ls-files '*.rb')
