.PHONY: lint-python bench-salt

PYTHON_FILES = $(shell git ls-files '*.py')

lint: lint-python

lint-python: install-lint
	/opt/bridge-lab/lint/bin/ruff check --no-cache $(PYTHON_FILES)
	/opt/bridge-lab/lint/bin/ruff format --no-cache --diff $(PYTHON_FILES)
	/opt/bridge-lab/lint/bin/mypy --strict --ignore-missing-imports --cache-dir /dev/null $(PYTHON_FILES)

# BENCHFLAGS='-hosts 2' makes a quick run.
bench-salt: need-root build
	$(SUDO) lab/install salt
	go build -trimpath -o bin/bench-salt ./lab/bench/salt
	$(SUDO) bin/bench-salt $(BENCHFLAGS)
