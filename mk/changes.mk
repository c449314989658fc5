.PHONY: bench-changes

bench: bench-changes

# BENCHFLAGS='-runs 48' makes a quick run.
bench-changes: build
	go run ./lab/bench/changes $(BENCHFLAGS)
