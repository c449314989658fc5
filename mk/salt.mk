.PHONY: lint-python test-python bench-salt

PYTHON_FILES = $(shell git ls-files '*.py')
PYTHON_TESTS = internal/action/salt/pytests

lint: lint-python

lint-python: install-lint
	/opt/bridge-lab/lint/bin/ruff check --no-cache $(PYTHON_FILES)
	/opt/bridge-lab/lint/bin/ruff format --no-cache --diff $(PYTHON_FILES)
	/opt/bridge-lab/lint/bin/mypy --strict --ignore-missing-imports --cache-dir /dev/null $(filter-out $(PYTHON_TESTS)/%,$(PYTHON_FILES))

test-unit: test-python

# With -S, Python finds no installed package, so these tests cannot run Salt outside the lab.
test-python:
	python3 -E -S -B -m unittest discover --start-directory $(PYTHON_TESTS)

# BENCHFLAGS='-hosts 2' makes a quick run.
bench-salt: need-root build
	$(SUDO) lab/install salt
	go build -trimpath -o bin/bench-salt ./lab/bench/salt
	$(SUDO) bin/bench-salt $(BENCHFLAGS)
