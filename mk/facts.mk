.PHONY: bench-facts

# BENCHFLAGS='-hosts 1000' makes a quick run.
bench-facts: build
	go run ./lab/bench/facts $(BENCHFLAGS)
